import ast
import gc
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gates.languages.python.syntax.names import used
from gates.languages.python.syntax.newer import parse_any_version
from gates.languages.python.syntax.source import read


def tree_of(code):
    return read(code.encode()).tree


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("code", "names"),
    [
        ('f"{a["k"]} é {b!r:>{c["n"]}}"', "a b c"),
        ('f"é{"\\n".join(a)}" "{plain}" f"{b}"', "a b"),
        ('f"{\n  a  # why\n  + b\n}"', "a b"),
        ('f"{f"{f"{a}"}"}"', "a"),
        ('t"hello {a}"', "a"),
        ("def f[T: a.Size](): pass", "T a"),
        ("def f[\n  T: a,  # why\n\n  U = b,\n](): pass", "T U a b"),
        ("class Box[T: a](b): pass", "T a b"),
        ("type Pair[T: a] = b", "T TypeAlias a b"),
        ("try: pass\nexcept a, b.Error: pass", "a b"),
        ("try: pass\nexcept* a, b: pass", "a b"),
        ('type(a).size = f"{b["k"]}"', "a b type"),
    ],
)
def test_names_in_newer_syntax_are_seen_where_they_stand(code, names, newline):
    source = read(f"{code}\nlast = 1\n".replace("\n", newline).encode())
    assert used(source.tree) == set(names.split())
    assert source.segment(source.tree.body[-1]) == "last = 1"
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Name) and node.id != "TypeAlias":
            assert source.segment(node) == node.id


def test_code_that_differs_only_in_newer_syntax_does_not_compare_equal():
    spellings = [
        *('f"{a["k"]}"', 'f"{a["j"]}"', 'f"{b["k"]}"', 'f"{a["k"]}!"', 't"{a["k"]}"'),
        *('f"{a["k"]!r}"', 'f"{a["k"]:>2}"', 'f"{a["k"]=}"', 'f"{a["k"] = }"'),
        *('f"{a["\\n"]}"', 'f"{a["\\t"]}"', "def f[T](): pass", "def f[*T](): pass"),
    ]
    assert len({ast.dump(tree_of(code)) for code in spellings}) == len(spellings)


def test_a_newer_f_string_compares_equal_to_its_older_spelling():
    assert ast.dump(tree_of('f"{{{a["k"]:>{b}}\\n"')) == ast.dump(
        tree_of("f'{{{a[\"k\"]:>{b}}\\n'")
    )


@pytest.mark.parametrize("code", ['f"{a["k"]"', 'f"{}"', 'f"{a b}"', "type A =", 'print "a"'])
def test_what_no_python_reads_is_an_error(code):
    with pytest.raises(ValueError, match="on line 1"):
        tree_of(code)


def test_threads_can_parse_at_the_same_time():
    def parse_at(depth):
        return parse_at(depth - 1) if depth else parse_any_version("x = [1, (2, 3)]\n" * 100)

    def let_another_thread_run(*_):
        time.sleep(0.0001)

    gc.callbacks.append(let_another_thread_run)
    try:
        with ThreadPoolExecutor(4) as pool:
            trees = list(pool.map(parse_at, range(8)))
    finally:
        gc.callbacks.remove(let_another_thread_run)

    assert {len(tree.body) for tree in trees} == {100}
