import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.forges.anchors import replacements
from bot.forges.patches import patched_file
from bot.pipeline.additions import patch_of
from gates.values import TestFile as File

CONTENT = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"-- a/x\n", b"@@ -1 +1 @@\n"])).map(
    b"".join
)


def patch(old, new, path="a b.py"):
    return patch_of([(old, File(path=path, content=new))]).decode()


@given(CONTENT, CONTENT)
def test_a_patch_gives_the_content_that_it_was_made_from(old, new):
    file = patched_file(patch(old, new), {"a b.py": old}.get)
    assert file == (None if old == new else File(path="a b.py", content=new))


@pytest.mark.parametrize(
    "text",
    [
        "",
        patch(b"other\n", b"b\n"),
        patch(b"a\n", b"b"),
        patch(b"a\n", b"b\n", "missing.py"),
        patch(b"a\n", b"b\n") + patch(b"a\n", b"b\n", "second.py"),
        patch(None, b"b\n", "new.py") + patch(b"a\n", b"b\n"),
    ],
)
def test_a_patch_that_does_not_fit_one_file_exactly_gives_nothing(text):
    assert patched_file(text, {"a b.py": b"a\n", "second.py": b"a\n"}.get) is None


def test_no_suggestion_holds_a_line_that_gitlab_would_obey():
    assert replacements(b"a\n", b"/close\n") == []
    assert replacements(b"a\n", b"// close\n")
