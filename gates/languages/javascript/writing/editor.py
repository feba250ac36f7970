"""The `TestEditor` for JavaScript and TypeScript."""

import ast
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from gates.contract.probes import LONGEST_REPORT, MARK, Result, Site, as_pattern
from gates.languages.javascript.instrument import unchecked
from gates.languages.javascript.modules import bindings, is_es_module
from gates.languages.javascript.suites import blocks
from gates.languages.javascript.tree import Edit, Node, Source, parse
from gates.languages.javascript.writing.habits import Habits, layout_habits
from gates.values import TestFile

_OBSERVING = (
    "{{ const _results = []; for (const _input of {inputs}) {{ "
    "try {{ _results.push(_testwrightValue({call})) }} "
    "catch (_error) {{ _results.push(_testwrightError(_error)) }} "
    "}} _testwrightReport(_results, {is_varied}) }}"
)

_HELPERS = r"""
function _testwrightLiteral (value, depth) {
  const inner = (each) => _testwrightLiteral(each, depth + 1)
  if (depth > 20 || typeof value === 'function' || typeof value === 'symbol') throw new Error()
  if (typeof value === 'string') return JSON.stringify(value)
  if (typeof value === 'bigint') return value + 'n'
  if (Object.is(value, -0)) return '-0'
  if (value === null || typeof value !== 'object') return String(value)
  const kind = Object.getPrototypeOf(value)
  if (kind === Array.prototype) return '[' + Array.from(value, inner).join(', ') + ']'
  if (kind === Date.prototype) return 'new Date(' + inner(value.toISOString()) + ')'
  if (kind === Map.prototype) return 'new Map(' + inner(Array.from(value)) + ')'
  if (kind === Set.prototype) return 'new Set(' + inner(Array.from(value)) + ')'
  if (kind === RegExp.prototype) return String(value)
  if (kind !== Object.prototype) throw new Error()
  const spelled = (name) => /^[a-z_$][\w$]*$/i.test(name) ? name : inner(name)
  const key = (name) => name === '__proto__' ? '["__proto__"]' : spelled(name)
  const pairs = Object.keys(value).map((name) => key(name) + ': ' + inner(value[name]))
  return pairs.length ? '{ ' + pairs.join(', ') + ' }' : '{}'
}

function _testwrightValue (value) {
  try { return { value: _testwrightLiteral(value, 0) } } catch (_) {}
  try {
    const text = JSON.stringify(value)
    if (text && text !== '{}') return { value: JSON.stringify(text), view: 'JSON.stringify(@)' }
  } catch (_) {}
  return { value: Object.prototype.toString.call(value), is_opaque: true }
}

function _testwrightError (error) {
  const message = String(error && error.message !== undefined ? error.message : error)
  const name = String((error && error.name) || 'Error')
  return { error: name, message: message.trim().split('\n')[0].slice(0, 200) }
}

function _testwrightReport (results, isVaried) {
  const mix = (sum, character) => (sum * 131 + character.charCodeAt(0)) % 46649
  const hash = (text) => text.split('').reduce(mix, 7)
  const hashes = results.map((each) => ('00' + hash(JSON.stringify(each)).toString(36)).slice(-3))
  let said = results[0]
  if (isVaried) said = results.map((each, n) => (each.error ? 'e' : 'v') + hashes[n]).join('')
  else if (JSON.stringify(said).length > LONGEST) {
    said = { value: String(said.value).slice(0, 250) + '... #' + hashes[0], is_opaque: true }
  }
  throw new Error('MARK' + JSON.stringify(said) + 'MARK')
}
""".replace("LONGEST", str(LONGEST_REPORT)).replace("MARK", MARK)

# With each library, how to check a primitive value, any other value, an error and a rejection.
_CHECKS = {
    "assert": (
        "assert.strictEqual({0}, {1})",
        "assert.deepStrictEqual({0}, {1})",
        "assert.throws(() => {0}, {1})",
        "await assert.rejects(async () => {0}, {1})",
    ),
    "expect": (
        "expect({0}).toBe({1})",
        "expect({0}).toStrictEqual({1})",
        "expect(() => {0}).toThrow({1})",
        "await expect((async () => {0})()).rejects.toThrow({1})",
    ),
    "chai": (
        "expect({0}).to.deep.equal({1})",
        "expect({0}).to.deep.equal({1})",
        "expect(() => {0}).to.throw({1})",
    ),
}


@dataclass(frozen=True)
class _Found:
    source: Source
    statement: Node  # or the body of an arrow function
    call: Node
    vary: Node | None

    def text(self, instead_of_vary: str = "") -> str:
        if not (self.vary and instead_of_vary):
            return self.call.text
        text, call, vary = self.source.text, self.call, self.vary
        return text[call.start : vary.start] + instead_of_vary + text[vary.end : call.end]


@dataclass(frozen=True)
class JavaScriptEditor:
    has_global_expect: bool

    def sites(self, file: TestFile) -> list[Site]:
        return [
            Site(each.statement.line, each.text(), _examples(each.vary) if each.vary else ())
            for each in _find(file)
        ]

    def observing(self, file: TestFile, inputs: Mapping[int, Sequence[JsonValue]]) -> TestFile:
        edits = []
        for each in _find(file):
            given = inputs.get(each.statement.line)
            code = _OBSERVING.format(
                inputs=json.dumps([*(given or [0])]),
                call=each.text("_input"),
                is_varied=json.dumps(bool(given)),
            )
            edits.append(Edit(each.statement.start, each.statement.end, code))
        content = _edited(file, edits).content + _HELPERS.encode()
        return TestFile(path=file.path, content=unchecked(content, file.path))

    def with_inputs(self, file: TestFile, inputs: Mapping[int, JsonValue]) -> TestFile:
        edits = (
            Edit(each.vary.start, each.vary.end, json.dumps(inputs[each.statement.line]))
            for each in _find(file)
            if each.vary and each.statement.line in inputs
        )
        return _edited(file, edits)

    def asserting(self, file: TestFile, result: Result, unlike: Result) -> TestFile:
        (found,) = _find(file)
        source = found.source
        habits = layout_habits(source, Habits(is_es_module(source)))
        if result.error:
            form = 3 if found.call.find("await_expression") else 2
            actual, expected = found.text(), f"/{as_pattern(result.message) or '.*'}/"
        else:
            form = 1 if result.value.startswith(("[", "{", "new ", "/")) else 0
            actual = found.text() if result.view == "@" else f"JSON.stringify({found.text()})"
            expected = result.value
            if re.fullmatch(r'"[^\\]*"', expected):
                expected = habits.string(expected[1:-1])
        imported = {binding.local: binding for binding in bindings(source)}
        library = "assert"
        if "expect" in imported and imported["expect"].module == "chai":
            library = "chai" if form < len(_CHECKS["chai"]) else "assert"
        elif "expect" in imported or (self.has_global_expect and "assert" not in imported):
            library = "expect"
        check = _CHECKS[library][form].format(actual, expected)
        check += habits.semicolon * (found.statement.kind == "expression_statement")
        edits = [Edit(found.statement.start, found.statement.end, check)]
        if library == "assert" and "assert" not in imported:
            code = (n for n in source.root.parts if not re.match(r"['\"]use strict", n.text))
            place = next(code).start
            edits.append(Edit(place, place, habits.importing("node:assert", "assert") + "\n"))
        edited = _edited(file, edits)
        parse(edited.content, edited.path).checked()
        return edited

    def with_rows(
        self, file: TestFile, lines: range, count: int, keep: Collection[int]
    ) -> TestFile | None:
        source = parse(file.content, file.path)
        tests = [b.call for b in blocks(source) if not b.is_suite and b.call.line in lines]
        if len(tests) != 1:
            return None
        callee, loop = tests[0].field("function"), tests[0].enclosing({"for_in_statement"})
        tables = [*(callee.arguments if callee else ()), *([loop.field("right")] if loop else ())]
        if len(tables) != 1 or not tables[0] or tables[0].bare.kind != "array":
            return None
        rows = tables[0].bare.parts
        # A loop may declare other tests too, which need all its rows.
        is_shared = loop and sum(loop.holds(block.call) for block in blocks(source)) > 1
        if len(rows) != count or is_shared:
            return None
        edits = []
        for row in (row for number, row in enumerate(rows) if number not in keep):
            start, end = source.offset_of(row.line), source.offset_of(row.last_line + 1)
            if source.text[start:end].strip().removesuffix(",") != row.text:
                return None
            edits.append(Edit(start, end, ""))
        return _edited(file, edits)


def _calls(node: Node, name: str) -> list[Node]:
    calls = node.find("call_expression", matching=rf"^{name}\s*\(")
    return [call for call in calls if call.field_text("function") == name]


def _find(file: TestFile) -> list[_Found]:
    source, found = parse(file.content, file.path), []
    for call in _calls(source.root, "observe"):
        varies = _calls(call, "vary")
        stands_alone = call.parent_kind in ("expression_statement", "arrow_function")
        if not call.parent or not stands_alone or len(call.arguments) != 1 or len(varies) > 1:
            raise ValueError(
                f"line {call.line}: `observe` is a statement with one argument, and at most one "
                "`vary` in it"
            )
        statement = call if call.parent_kind == "arrow_function" else call.parent
        found.append(_Found(source, statement, call.arguments[0], next(iter(varies), None)))
    return found


def _examples(vary: Node) -> tuple[JsonValue, ...]:
    try:
        if vary.arguments:
            return tuple(map(_value, vary.arguments))
    except (ValueError, SyntaxError):
        pass
    raise ValueError(f"line {vary.line}: `vary` takes literal texts, numbers, arrays and objects")


def _value(node: Node) -> JsonValue:
    if node.kind == "array":
        return [_value(part) for part in node.parts]
    if node.kind == "object":
        pairs = ((part.field("key"), part.field("value")) for part in node.parts)
        return {key.string or key.text: _value(value) for key, value in pairs if key and value}
    if node.string is not None:
        return node.string
    is_word = node.kind in ("true", "false", "null")
    value: JsonValue = json.loads(node.text) if is_word else ast.literal_eval(node.text)
    return value


def _edited(file: TestFile, edits: Iterable[Edit]) -> TestFile:
    return TestFile(path=file.path, content=parse(file.content, file.path).edited(edits))
