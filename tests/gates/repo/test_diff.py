import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gates.errors import LimitError
from gates.repo.diff import read_changed_files
from gates.repo.export import export
from gates.repo.history import History
from tests.repos import commit, git, make_change, write

# Lines that look like a diff's own must not confuse the parser.
LINES = st.lists(
    st.sampled_from(["a", "b", "", "@@ -1,2 +3,4 @@", "+++ b/x", "--- a/x", "\x0c", "é"])
)
BODY = "".join(f"value_{number} = {number}\n" for number in range(30))


def changed(repo, base="main", head="HEAD", history=None, **limits):
    limits = {"max_files": 100, "max_file_bytes": 10_000, **limits}
    return read_changed_files(history or History(repo), base, head, is_source=bool, **limits)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return History(make_change(tmp_path_factory.mktemp("repo"), {}, {}))


def tree_with(history, lines):
    content = "".join(f"{line}\n" for line in lines).encode()
    blob = history.git("hash-object", "-w", "--stdin", stdin=content).decode().strip()
    return history.git("mktree", stdin=f"100644 blob {blob}\tf.py\n".encode()).decode().strip()


@settings(max_examples=60)
@given(old=LINES, new=LINES)
def test_undoing_every_hunk_gives_the_base_back(objects, old, new):
    files, _ = changed(None, tree_with(objects, old), tree_with(objects, new), objects)

    lines = list(new)
    for hunk in reversed(files[0].hunks if files else ()):
        first = hunk.new_start - (hunk.new_count > 0)
        lines[first : first + hunk.new_count] = old[hunk.old_start - 1 :][: hunk.old_count]
    assert lines == old


def test_a_moved_file_changes_only_the_lines_that_were_edited(tmp_path):
    head = {"a.py": None, "moved.py": BODY.replace("= 7", "= 8"), "b.py": None, "c.py": BODY[::-1]}
    files, _ = changed(make_change(tmp_path, {"a.py": BODY, "b.py": BODY[::-1]}, head))

    assert {f.path: (f.old_path, f.lines) for f in files} == {
        "moved.py": ("a.py", {8}),
        "c.py": ("b.py", set()),
    }


def test_awkward_files_are_read_or_listed_as_skipped(tmp_path):
    head = {"größe.py": "x = 1\n", "a b.py": "x = 2", "big.py": "#" * 20_000}
    repo = make_change(tmp_path, {}, head | {os.fsdecode(b"\xff.py"): "x = 3\n"})
    (repo / "link.py").symlink_to("/etc/passwd")
    commit(repo, {})

    files, skipped = changed(repo)

    assert {file.path: file.lines for file in files} == {"größe.py": {1}, "a b.py": {1}}
    assert {file.path for file in skipped} == {"big.py", "link.py", "\\xff.py"}


def test_too_many_files_are_refused_with_the_limit(tmp_path):
    repo = make_change(tmp_path, {}, {"a.py": "1", "b.py": "2"})
    with pytest.raises(LimitError, match="2 files, and the limit is 1"):
        changed(repo, max_files=1)


def test_uncommitted_work_is_seen_and_the_repository_is_untouched(tmp_path):
    repo = make_change(tmp_path / "repo", {"a.py": "x = 1\n", ".gitignore": "ignored.py\n"}, {})
    write(repo, {"a.py": "x = 2\n", "new.py": "y = 1\n", "ignored.py": "z = 1\n"})
    write(repo, {"env/pyvenv.cfg": "", "env/lib/big.py": "w = 1\n"})
    before = {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}

    history, tree = History(repo).with_working_tree(tmp_path / "objects")

    assert [file.path for file in changed(repo, head=tree, history=history)[0]] == [
        "a.py",
        "new.py",
    ]
    assert {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()} == before


def test_the_export_has_the_stored_bytes_and_names_what_is_absent(tmp_path):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    files = {
        ".gitattributes": "*.py export-ignore eol=crlf\n",
        "a.py": b"x = 1\n",
        "big.bin": pointer,
    }
    repo = make_change(tmp_path / "repo", files, {})
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/lib")

    tracked, absent = export(History(repo), git(repo, "write-tree"), tmp_path / "out")

    assert (tmp_path / "out/a.py").read_bytes() == b"x = 1\n"
    assert (tracked, set(absent)) == (set(files), {"vendor/lib", "big.bin"})
