import ast
import difflib
import inspect
import json.decoder
import shlex
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gates.languages.python.syntax.adapter import PythonSyntax
from gates.repo.change import ChangedFile, Hunk
from tests.repos import source

SYNTAX = PythonSyntax()
AWKWARD = """
    TABLE = {"é": 1, "b": -2.5}
    class Shape:
        sides = 3 if TABLE else 4
        def area(self, größe=2, *rest, scale=1.0):
            if(größe<0)or"x"in rest: return"no"
            total = (größe  # a - b
                     + 1) * scale
            for item in sorted(rest, key=abs):
                if not item: continue
                total += item.strip().count("ü") % 2
            while (left := total) >= 10 > größe:
                total //= 2
            del rest
            return max(total, 0), f"{total!r:>{größe}} <", [x for x in TABLE if x is not None]
        async def wait(self, event):
            try: await event.wait(timeout=self.sides)
            except (KeyError, OSError): raise
            yield 1 .real
"""
REAL_CODE = [
    source(AWKWARD),
    *map(inspect.getsource, (json.decoder.py_scanstring, shlex.split, textwrap.dedent)),
]


def edit(before, after):
    before, after = (t if isinstance(t, bytes) else source(t).encode() for t in (before, after))
    edits = difflib.SequenceMatcher(None, before.splitlines(), after.splitlines()).get_opcodes()
    hunks = [
        Hunk(old_start=a + (b > a), old_count=b - a, new_start=c + (d > c), new_count=d - c)
        for kind, a, b, c, d in edits
        if kind != "equal"
    ]
    return ChangedFile(path="m.py", old_path="m.py", before=before, after=after, hunks=tuple(hunks))


def described(file):
    return {(mutant.before, mutant.after) for mutant in SYNTAX.mutants(file)}


@settings(max_examples=40)
@given(
    code=st.sampled_from(REAL_CODE),
    encode=st.sampled_from(
        [
            lambda text: text.encode(),
            lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
            lambda text: f"# coding: latin-1\n{text}".encode("latin-1", "replace"),
        ]
    ),
    data=st.data(),
)
def test_every_mutant_compiles_and_differs_on_a_changed_line(code, encode, data):
    after = encode(code)
    lines = after.split(b"\n")
    start = data.draw(st.integers(1, len(lines) - 1))
    file = edit(b"\n".join(lines[:start] + lines[start + data.draw(st.integers(1, 25)) :]), after)

    for mutant in SYNTAX.mutants(file):
        mutated = mutant.apply(after)
        compile(mutated, "m.py", "exec")
        assert ast.dump(ast.parse(mutated)) != ast.dump(ast.parse(after))
        assert after.count(b"\n", 0, mutant.start) + 1 in file.lines


def test_each_kind_of_bug_is_planted():
    file = edit(
        "def f(a):\n    return a\n",
        "def f(a):\n    if a >= 2:\n        save(a + 1)\n    return a\n",
    )
    assert described(file) >= {
        ("a >= 2", "a > 2"),
        ("a >= 2", "True"),
        ("2", "3"),
        ("a + 1", "a - 1"),
        ("save(a + 1)", ""),
        ("if a >= 2: save(a + 1)", ""),
    }


@pytest.mark.parametrize(
    "after",
    [
        "def f(a):\n    # why\n    return g(a, 'x')",
        'def f(a):\n    """Docs."""\n    return g(\n        a,\n        "x",\n    )',
        "def f(a: int) -> str:\n    return cast(str, g(a, 'x'))",
        "def f(a):\n    if a:\n        logger.debug('got %s', a + 1)\n    return g(a, 'x')",
        "if TYPE_CHECKING:\n    T = list[int]\n__version__ = '2'\ndef f(a):\n    return g(a, 'x')",
    ],
)
def test_comments_layout_types_and_logging_are_no_change(after):
    file = edit("def f(a):\n    return g(a, 'x')", after)
    assert (SYNTAX.changed_statements(file), SYNTAX.mutants(file)) == ({}, [])


def test_a_deletion_marks_its_neighbour_and_is_undone():
    file = edit("def f(a):\n    print(a)\n    return a\n", "def f(a):\n    return a\n")

    assert SYNTAX.changed_statements(file) == {2: {2}}
    assert [mutant.apply(file.after) for mutant in SYNTAX.mutants(file)] == [file.before]


@pytest.mark.parametrize(("margin", "undone"), [("    ", 0), ("        ", 1)])
def test_deleted_lines_are_restored_only_where_they_could_run(margin, undone):
    after = f"def f(a):\n    if a:\n        a()\n{margin}return 1\n"
    file = edit(after + "    return 2\n", after)
    assert sum(mutant.kind == "undo" for mutant in SYNTAX.mutants(file)) == undone


def test_a_hunk_that_another_depends_on_is_not_undone_alone():
    before = "def f(a):\n    old = a\n    g()\n    return old\n"
    file = edit(before, before.replace("old", "new"))
    assert not [mutant for mutant in SYNTAX.mutants(file) if mutant.kind == "undo"]


def test_syntax_of_a_later_python_is_read():
    code = """
        type Pair[T] = tuple[T, T]
        def größte[T: int](a: T) -> T:
            note = f"{a["x"]} é"
            try: pass
            except KeyError, OSError: pass
            return a > 1
    """
    file = edit("", code)
    assert any(b"return a >= 1" in mutant.apply(file.after) for mutant in SYNTAX.mutants(file))


def test_the_rewrite_behaves_the_same_and_shares_no_text():
    rewritten, scope = (
        SYNTAX.rewrite(b"def double(x):\n    return 2 * x\n", "m.py"),
        {"__file__": "m.py"},
    )
    exec(rewritten, scope)
    assert (scope["double"](4), b"double" in rewritten) == (8, False)
