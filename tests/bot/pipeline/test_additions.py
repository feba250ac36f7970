from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.pipeline.additions import UnsafeFileError, as_addition, patch_of
from gates.languages.registry import LANGUAGES
from gates.repo.git import git
from gates.repo.workspace import Workspace
from gates.values import TestFile
from tests.repos import write

OLD = b"a = 1\n\nb = 2\n"


@pytest.fixture
def subject(tmp_path):
    write(tmp_path / "pristine", {"tests/test_a.py": OLD})
    (tmp_path / "pristine/tests/linked").symlink_to("..")
    tracked = frozenset(["tests/test_a.py"])
    workspace = Workspace(
        tmp_path / "tree", tmp_path, tracked, ("tests/module",), tmp_path, "", "", ""
    )
    return SimpleNamespace(workspace=workspace, syntax=LANGUAGES[0].syntax)


def test_inserted_lines_are_listed_by_where_they_go(subject):
    file = as_addition(
        subject, TestFile(path="tests/test_a.py", content=b"import x\n" + OLD + b"c = 3\n")
    )
    assert [(part.after_line, part.text) for part in file.insertions] == [
        (0, "import x\n"),
        (3, "c = 3\n"),
    ]


@pytest.mark.parametrize(
    "shape", ["{0} = [\n    '{0}',\n]\n", "def test_{0}():\n    r = get('{0}')\n\n    assert r\n"]
)
def test_a_test_that_ends_as_its_neighbour_does_is_shown_whole(subject, shape):
    def tests(*names):
        return "\n".join(map(shape.format, names))

    write(subject.workspace.pristine, {"tests/test_a.py": tests("a", "c", "d")})
    content = tests("a", "b", "c", "d").encode()

    (part,) = as_addition(subject, TestFile(path="tests/test_a.py", content=content)).insertions

    assert part.text.strip() == tests("b").strip()


@pytest.mark.parametrize(
    ("path", "content", "why"),
    [
        ("tests/test_a.py", b"a = 1\n\nb = 3\n", "change existing lines"),
        ("tests/test_b.py", "x = '\u202e'\n".encode(), "invisible"),
        ("tests/test_b.py", b"x = 1\n" * 50_000, "200 kB"),
        ("shop/code.py", b"x = 1\n", "not a place"),
        ("../tests/test_b.py", b"x = 1\n", "not a place"),
        ("tests/linked/test_b.py", b"x = 1\n", "not a place"),
        ("tests/module/test_b.py", b"x = 1\n", "not a place"),
    ],
    ids=range(7),
)
def test_anything_but_an_addition_to_a_test_file_is_refused(subject, path, content, why):
    with pytest.raises(UnsafeFileError, match=why):
        as_addition(subject, TestFile(path=path, content=content))


CONTENT = st.lists(st.sampled_from([b"a", b"\n", b"\r\n", b"\xe9", b"-- "]), min_size=1).map(
    b"".join
)


@settings(max_examples=40)
@given(before=st.none() | CONTENT, added=CONTENT, path=st.sampled_from(["t.py", "a b/größe.py"]))
def test_git_applies_the_patch_to_the_very_bytes(tmp_path_factory, before, added, path):
    folder, after = tmp_path_factory.mktemp("tree"), (before or b"") + added
    write(folder, {path: before} if before else {})

    git(folder, "apply", stdin=patch_of([(before, TestFile(path=path, content=after))]))

    assert (folder / path).read_bytes() == after
