"""What a test's syntax tree says against it, before anything is run."""

import hashlib
import re
from functools import lru_cache

from gates.contract.language import Inspection, TestShape
from gates.languages.javascript.assertions import Assertion, assertions
from gates.languages.javascript.modules import uses
from gates.languages.javascript.statements import step_of
from gates.languages.javascript.suites import Block, local_functions, tests_by_name
from gates.languages.javascript.tree import FUNCTIONS, Node, Source, chain, parse
from gates.values import TestFile

_MARKS = {
    "only": "It is marked `only`, which switches the other tests off. Remove the mark.",
    "skip": "It is skipped, so it checks nothing. Remove the skip.",
    "todo": "It is marked `todo`, so its result is ignored. Remove the mark.",
    "failing": "It is expected to fail, so it proves nothing. Make it pass.",
}
_MARKS["fails"] = _MARKS["failing"]
_CONTINUATIONS = ("then", "catch", "finally")
_TIMERS = ("setTimeout", "setImmediate", "nextTick", "queueMicrotask")


@lru_cache(maxsize=256)
def inspect(test_file: TestFile) -> Inspection:
    source = parse(test_file.content, test_file.path)
    if source.error:
        return Inspection(error=source.error)
    named = tests_by_name(source)
    return Inspection(tests=tuple(_shape(source, name, same) for name, same in named.items()))


def witness(assertion: Assertion) -> Node:
    """The step whose running shows that the assertion was made."""
    node = assertion.node
    if assertion.is_guard:
        node = node.enclosing({"if_statement", "try_statement"}) or node
    return step_of(node) or node


def _shape(source: Source, name: str, same: list[Block]) -> TestShape:
    made = {test: _assertions_of(source, test) for test in same}
    every = [assertion for found in made.values() for assertion in found]
    real = [assertion for assertion in every if not assertion.is_vacuous]
    bodies = [test.body for test in same if test.body]
    code = [node.spelling for test in same for node in (*_table(test), test.body) if node]
    return TestShape(
        name=name,
        first_line=same[0].call.line,
        last_line=same[-1].call.last_line,
        flaw=next((flaw for test in same if (flaw := _flaw(test, made[test]))), ""),
        assertion_lines=frozenset(witness(assertion).line for assertion in real),
        checks_only_type=bool(real) and all(assertion.checks_only_type for assertion in real),
        uses_private=any(body.find("property_identifier", matching="^_[^_]") for body in bodies),
        expectations=(
            *(node.spelling for test in same for node in _table(test)),
            *(_expectation(assertion) for assertion in real if not assertion.by_helper),
        ),
        fingerprint=hashlib.sha256("\n".join(code).encode(errors="replace")).hexdigest()[:16],
    )


def _table(test: Block) -> list[Node]:
    callee = test.call.field("function")
    rows = callee.field("arguments") if callee else None
    loop = test.call.enclosing({"for_in_statement"})
    table = rows.parts[0] if rows and rows.kind == "arguments" and rows.parts else rows
    table = table or (loop.field("right") if loop else None)
    return [] if not table else table.bare.parts if table.bare.kind == "array" else [table]


def _expectation(assertion: Assertion) -> str:
    negated = "not " if any(name.startswith("not") for name in assertion.names) else ""
    if assertion.expected:
        return negated + assertion.expected[0].spelling
    actual = assertion.actual
    compared = actual.bare.field("right") if actual else None
    return negated + (compared.spelling if compared else assertion.names[-1])


def _assertions_of(source: Source, test: Block) -> list[Assertion]:
    helpers = local_functions(source)
    reached = [test.body] if test.body else []
    for scope in reached:
        named = dict.fromkeys(helpers.get(use.text) for use in uses(scope, source))
        reached += [helper for helper in named if helper and helper not in reached]
    return [found for found in assertions(source) if any(s.holds(found.node) for s in reached)]


def _flaw(test: Block, made: list[Assertion]) -> str:
    marks = {mark for block in test.lineage for mark in block.modifiers}
    if marked := next((flaw for mark, flaw in _MARKS.items() if mark in marks), ""):
        return marked
    if test.body is None:
        return "It has no body. Call the changed code and assert on the result."
    if not made and not test.body.find("call_expression", "new_expression"):
        return "It holds no assertion. Assert on a value or an effect of the changed code."
    if not made:
        return (
            ""  # A library's query may throw in place of an assertion, which only a run can show.
        )
    real = [assertion for assertion in made if not assertion.is_vacuous]
    if not real:
        return "Its assertions hold whatever the code does. Compare the result with a fixed value."
    if all(_is_swallowed(assertion, real) for assertion in real):
        return "It catches the failure of its own assertions. Remove the `try`."
    for assertion in real:
        line = assertion.node.line
        if _is_never_awaited(assertion, test.body):
            return f"The test can end before the assertion on line {line} is made. Await it."
    return ""


def _is_swallowed(assertion: Assertion, others: list[Assertion]) -> bool:
    for outer in assertion.node.ancestors():
        body, handler = outer.field("body"), outer.field("handler")
        if outer.kind == "try_statement" and body and handler and body.holds(assertion.node):
            passed_on = handler.find(
                "throw_statement", "call_expression", matching=r"^(throw|done)"
            )
            return not passed_on and not any(handler.holds(other.node) for other in others)
    return False


def _is_never_awaited(assertion: Assertion, body: Node) -> bool:
    if assertion.is_of_promise and "notify" not in assertion.names:
        return assertion.node.parent_kind == "expression_statement"
    if _waits_for_callbacks(body):
        return False
    for function in assertion.node.ancestors():
        if function == body:
            break
        call = function.parent.parent if function.parent else None
        if function.kind in FUNCTIONS and call and call.kind == "call_expression":
            called = chain(call)[-1]
            is_async_loop = called == "forEach" and function.text.startswith("async")
            if (called in (*_CONTINUATIONS, *_TIMERS) or is_async_loop) and _is_dropped(call):
                return True
    return False


def _is_dropped(call: Node) -> bool:
    while call.parent and call.parent_kind in ("member_expression", "call_expression"):
        call = call.parent
    in_promise = any(outer.field_text("constructor") == "Promise" for outer in call.ancestors())
    return call.parent_kind == "expression_statement" and not in_promise


def _waits_for_callbacks(body: Node) -> bool:
    """By a callback that ends the test, by counting assertions, or by driving the clock."""
    return bool(re.search(r"\b(done|cb|callback|plan|assertions|tick|\w+Timers\w*)\b", body.text))
