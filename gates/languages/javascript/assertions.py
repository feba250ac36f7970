"""Finding assertions, whichever library makes them, and what each one claims."""

import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache

from gates.contract.language import Role
from gates.languages.javascript.modules import bindings
from gates.languages.javascript.roles import role
from gates.languages.javascript.suites import local_functions
from gates.languages.javascript.tree import FUNCTIONS, Node, Source, chain

_LIBRARIES = re.compile(r"(node:)?assert(/strict)?|power-assert|should|expect(\.js)?|unexpected")
_WORDS = frozenset({"assert", "expect", "should"})
_ASSERTING_NAME = re.compile(r"(assert|expect)[A-Z_]")
_NOT_A_CHECK = frozenset({"assertions", "hasAssertions", "extend", "addSnapshotSerializer"})
_TYPE_MATCHERS = frozenset(
    {
        *("toBeDefined", "toBeTypeOf", "a", "an", "exist", "exists", "isDefined", "typeOf"),
        *("isNumber", "isString", "isObject", "isFunction", "isArray", "isBoolean"),
    }
)
_BUILT_IN_TYPES = frozenset({"Object", "Array", "Function", "Promise", "Number", "String"})
_OF_PROMISES = frozenset({"resolves", "rejects", "doesNotReject", "eventually", "rejectedWith"})
_OF_PROMISES |= {"rejected", "fulfilled", "poll", "isRejected"}
_TRUTH = frozenset({"assert", "ok", "toBeTruthy", "isOk", "isTrue", "true"})
_FAILING = frozenset({"fail", "unreachable"})


@dataclass(frozen=True)
class Assertion:
    node: Node  # the whole chain
    names: tuple[str, ...]
    actual: Node | None
    expected: tuple[Node, ...]
    by_helper: bool = False  # a call of another file's helper, which may or may not assert

    @property
    def is_guard(self) -> bool:
        """It runs only when the test fails."""
        return self.names[-1] in _FAILING or self.node.kind == "throw_statement"

    @property
    def is_of_promise(self) -> bool:
        return bool(_OF_PROMISES.intersection(self.names))

    @property
    def is_vacuous(self) -> bool:
        """It holds, or fails, whatever the code under test does."""
        if self.actual is None or self.by_helper or self.is_guard:
            return False
        actual = self.actual.bare
        if self.expected and self.names[-1] not in _TRUTH:
            other = self.expected[0].bare
            both_fixed = _is_fixed(actual) and _is_fixed(other)
            # Two calls that are spelled alike may still differ, as when a cache is under test.
            by_identity = self.names[-1] in ("toBe", "strictEqual") and _calls(actual)
            differs = any(name.startswith("not") for name in self.names)
            return both_fixed or (
                actual.spelling == other.spelling and not (by_identity or differs)
            )
        return _is_fixed(actual) or (self.names[-1] in _TRUTH and _is_always_true(actual))

    @property
    def checks_only_type(self) -> bool:
        if self.actual is None or self.by_helper:
            return False
        last, text = self.names[-1], self.actual.bare.spelling
        given = {node.text for node in self.expected}
        if "not" in self.names:
            return last in ("toBeUndefined", "toBeNull", "undefined", "null")
        if last.lower() in ("tobeinstanceof", "instanceof"):
            return given <= _BUILT_IN_TYPES
        if any(text.startswith("expect . any (") for text in (n.spelling for n in self.expected)):
            return True
        of_type = re.match(r"typeof |Array \. isArray \(|Number \. is(Finite|Integer) \(", text)
        return last in _TYPE_MATCHERS or bool(of_type and "&&" not in text)


@lru_cache(maxsize=32)
def assertions(source: Source) -> list[Assertion]:
    imported = bindings(source)
    asserting = {
        b.local for b in imported if _LIBRARIES.fullmatch(b.module) or b.imported in _WORDS
    }
    helpers = {b.local for b in imported if _is_test_support(b.module, source.path)}
    local = local_functions(source)
    found = []
    for node in source.root.find("call_expression", "member_expression"):
        if node.parent_kind in ("call_expression", "member_expression"):
            continue
        names = tuple(chain(node))
        is_call = node.kind == "call_expression"
        if names[0] in asserting or _WORDS.intersection(names):
            if assertion := _read(node, names):
                found.append(assertion)
        elif is_call and names[0] not in local:
            is_statement = node.parent_kind in ("expression_statement", "await_expression")
            if (is_statement and names[0] in helpers) or _ASSERTING_NAME.match(names[-1]):
                found.append(Assertion(node, names, None, tuple(node.arguments), by_helper=True))
    throws = [node for node in source.root.find("throw_statement") if _is_conditional(node)]
    return found + [Assertion(node, ("throw",), None, ()) for node in throws]


def _read(node: Node, names: tuple[str, ...]) -> Assertion | None:
    if node.parent_kind in ("arguments", "pair", "array") and names[0] == "expect":
        is_matcher = not node.text.startswith("expect(")
        if is_matcher:
            return None
    if names[-1] in _NOT_A_CHECK or names[-1] == "should" or names == ("expect",):
        return None
    links = _links(node)
    calls = [link for link in links if link.kind == "call_expression"]
    given = [argument for call in calls for argument in call.arguments]
    if "should" in names[1:]:
        word = next(link for link in links if link.field_text("property") == "should")
        later = tuple(argument for argument in given if argument.start > word.end)
        return Assertion(node, names, word.field("object"), later)
    # Only chai asserts by reading a property: `expect(x).toBeTruthy` checks nothing.
    if node.kind != "call_expression" and not (calls and "to" in names):
        return None
    if "expect" in names[1:] and names[0] not in ("t", "ctx", "context", "chai"):
        return Assertion(node, names, None, tuple(node.arguments))
    if names[0] == "expect" and calls[0].arguments:
        given = [calls[0].arguments[0], *given[len(calls[0].arguments) :]]
    return Assertion(node, names, given[0] if given else None, tuple(given[1:]))


def _links(node: Node) -> list[Node]:
    inner = node.field("function") or node.field("object")
    return [*(_links(inner) if inner else []), node]


def _is_test_support(module: str, importer: str) -> bool:
    if not module.startswith("."):
        return bool(re.search(r"test[-_]?(util|helper)", module, re.I))
    path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), module))
    return role(f"{path}.js") is Role.TEST


def _is_conditional(node: Node) -> bool:
    outer = node.enclosing({"if_statement", *FUNCTIONS})
    return outer is not None and outer.kind == "if_statement"


def _calls(node: Node) -> bool:
    return bool(node.find("call_expression", "new_expression"))


def _is_fixed(node: Node) -> bool:
    # Even a literal's property may vary: `({}).polluted` shows a changed prototype.
    reads = ("member_expression", "subscript_expression", "call_expression")
    return not node.find("identifier", "shorthand_property_identifier", "this", *reads)


def _is_always_true(node: Node) -> bool:
    node = node.bare
    if node.kind in {"array", "object", "new_expression", "true", *FUNCTIONS}:
        return True
    if node.kind == "number" or node.string is not None:
        return node.text != "0" and node.string != ""
    left, right, sign = node.field("left"), node.field("right"), node.field_text("operator")
    if not left or not right:
        return False
    if sign == "||":
        return _is_always_true(left) or _is_always_true(right)
    return (
        sign in ("==", "===", ">=", "<=") and left.spelling == right.spelling and not _calls(left)
    )
