"""Code is either read whole or refused for its depth, and never exhausts the stack."""

import pytest

from gates import values
from gates.languages.javascript import tree
from gates.languages.python.syntax import source
from gates.languages.registry import classify
from tests.workspaces import changed

SHAPES = {
    "sum": lambda depth: " + ".join(["x"] * depth),
    "sum on many lines": lambda depth: "(" + " +\n".join(["x"] * depth) + ")",
    "methods": lambda depth: "x" + ".a()" * (depth // 2),
    "signs": lambda depth: "- " * depth + "x",
    "lists": lambda depth: "[" * depth + "x" + "]" * depth,
}
PYTHON = ("a.py", "def f(x):\n    return {}\n", "def test_f():\n    assert f(1) == {}\n")
JAVASCRIPT = (
    "a.js",
    "function f(x) {{\n  return {}\n}}\n",
    "test('f', () => {{ expect({}).toBe(1) }})\n",
)
LANGUAGES = pytest.mark.parametrize(
    ("path", "code", "test", "most"),
    [(*PYTHON, source.MOST_LEVELS), (*JAVASCRIPT, tree.MOST_LEVELS)],
    ids=["python", "javascript"],
)


def syntax_of(path):
    return classify(path)[0].syntax


@LANGUAGES
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("depth", [500, 2500, 20_000])
def test_deep_code_is_refused_with_the_reason(path, code, test, most, shape, depth):
    syntax, deep = syntax_of(path), SHAPES[shape](depth)
    file = values.TestFile(path=path, content=test.format(deep).encode())

    assert "nested" in syntax.inspect(file).error
    assert syntax.outside_uses(file) == []
    with pytest.raises(ValueError, match="nested"):
        syntax.decode(code.format(deep).encode())


@LANGUAGES
@pytest.mark.parametrize("shape", SHAPES)
def test_code_just_within_the_limit_is_read_whole(path, code, test, most, shape):
    syntax, deep = syntax_of(path), SHAPES[shape](most - 12)
    file = values.TestFile(path=path, content=test.format(deep).encode())

    assert len(syntax.inspect(file).tests) == 1
    assert syntax.required_lines(file)
    assert syntax.mutants(changed(path, code.format("1"), code.format(deep)))


def test_python_calls_which_cost_the_most_frames_are_read_up_to_the_limit():
    path, code, _ = PYTHON
    depth = source.MOST_LEVELS - 3
    deep = code.format("f(" * depth + "x" + ")" * depth)

    assert syntax_of(path).mutants(changed(path, code.format("1"), deep))


@LANGUAGES
def test_a_change_that_flattens_deep_code_can_be_tested(path, code, test, most):
    file = changed(path, code.format(SHAPES["sum"](2500)), code.format("2500 * x"))

    assert syntax_of(path).changed_statements(file)
    assert syntax_of(path).mutants(file)
