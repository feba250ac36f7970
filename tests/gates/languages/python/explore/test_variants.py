import ast
import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gates.languages.python.explore.calls import Call, ModuleScope
from gates.languages.python.explore.focus import focus_on
from gates.languages.python.explore.signatures import from_signatures
from gates.languages.python.explore.variants import options_in, variants
from gates.repo.change import ChangedFile, Hunk


def focus_of(before, after):
    opcodes = difflib.SequenceMatcher(None, before.split("\n"), after.split("\n")).get_opcodes()
    hunks = [
        Hunk(old_start=a + (b > a), old_count=b - a, new_start=c + (d > c), new_count=d - c)
        for tag, a, b, c, d in opcodes
        if tag != "equal"
    ]
    file = ChangedFile(
        path="m.py", old_path="m.py", before=before.encode(), after=after.encode(), hunks=hunks
    )
    return focus_on([file])


def varied(body, focus, others=()):
    options = options_in([Call.of(other, ModuleScope([])) for other in others], focus)
    return [call.body for call in variants(Call.of(body, ModuleScope([])), focus, options, 500)]


@pytest.mark.parametrize(
    ("line", "body", "expected"),
    [
        ("return x > 50", "f(3)", {"f(49)", "f(50)", "f(51)", "f(0)", "f(-1)"}),
        ("return x > 0.25", "f(3.0)", {"f(0.24)", "f(0.25)", "f(0.26)"}),
        ("return x == 'stop'", "f('go on')", {"f('stop on')", "f('go stop on')"}),
        ("return x.split('~')", "f('a b')", {"f('a~b')", "f('a~x b')"}),
        ("return isinstance(x, bytes)", "f('a')", {"f(b'a')"}),
        ("return len(x) > 4", "f('ab')", {"f('abab')", "f('ababa')"}),
        ("return x + 60", "f('at 10:05')", {"f('at 10:60')", "f('AT 10:05')"}),
    ],
)
def test_what_the_diff_holds_is_tried(line, body, expected):
    focus = focus_of("def f(x):\n    return x\n", f"def f(x):\n    {line}\n")
    assert expected <= set(varied(body, focus))


def test_an_edited_pattern_offers_the_character_that_it_gained():
    before = "NAME = re.compile(r'<[a-z]+>')\n\ndef f(x):\n    return NAME.match(x)\n"
    focus = focus_of(before, before.replace("a-z", "a-z$"))
    assert focus.characters == ["$"]
    assert [target.name for target in focus.functions] == ["f"]


def test_a_new_parameter_gets_its_evident_values():
    after = "def f(x, loud=False, mode='a'):\n    return mode in ('a', 'b') and loud\n"
    focus = focus_of("def f(x):\n    return x\n", after)
    assert {"f(1, loud=True)", "f(1, mode='b')"} <= set(varied("f(1)", focus))


def test_an_option_is_borrowed_only_if_the_change_decides_by_it():
    before = "def f(x, wide=0, tall=0):\n    if wide:\n        return 1\n"
    bodies = varied("f(1)", focus_of(before, before.replace("1", "2")), ["f(5, wide=9, tall=8)"])
    assert "f(1, wide=9)" in bodies
    assert not any("tall" in body for body in bodies)


def test_a_type_changes_only_where_the_annotation_allows_it():
    def types(annotation):
        before = f"def f(x: {annotation}):\n    return x\n"
        bodies = varied("f(3)", focus_of(before, before.replace("return x", "return -x")))
        return {type(ast.literal_eval(body[2:-1])) for body in bodies}

    assert types("int") == {int}
    assert types("float | str") == {int, float, str}


@given(st.text(max_size=20), st.integers() | st.floats(allow_nan=False))
def test_every_variant_parses_and_differs(text, number):
    focus = focus_of("def f(x):\n    return x\n", "def f(x):\n    return x.strip('\"é') or 7.5\n")
    body = ast.unparse(ast.parse(f"f({text!r}, n={number!r})"))
    for variant in varied(body, focus):
        assert ast.unparse(ast.parse(variant)) != body


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("def f(a: int, *, b: list[str]):\n    pass", "f(2, b=['hello world', 'a'])"),
        ("def f(name):\n    return name.lower()", "f('hello world')"),
        ("def f(items, top):\n    return sum(items) > top", "f([3, 1, 2], 10)"),
        ("class A:\n    size: int\n    def f(self):\n        pass", "A(2).f()"),
    ],
)
def test_arguments_are_made_from_annotations_and_use(code, call):
    calls = from_signatures(focus_of("", code).functions, ast.parse(code), [])
    assert call in [call.body for call in calls]


def test_a_private_function_is_called_through_a_public_one():
    before = "def _half(n):\n    return n / 2\n\ndef mean(n: int):\n    return _half(n)\n"
    after = before.replace("/", "//")
    calls = from_signatures(focus_of(before, after).functions, ast.parse(after), [])
    assert {call.body for call in calls} == {"mean(2)", "mean(10)"}
