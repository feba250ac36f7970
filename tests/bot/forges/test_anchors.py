import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.forges.anchors import parse_diff, replacements

FILES = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"\x0c\n"]), min_size=1).map(b"".join)


@given(FILES, FILES)
def test_every_replacement_gives_exactly_the_new_file(before, after):
    for change in replacements(before, after):
        lines = before.decode().split("\n")
        assert 1 <= change.first <= change.last < len(lines)
        lines[change.first - 1 : change.last] = [change.text]
        assert "\n".join(lines).encode() == after


@pytest.mark.parametrize("before", [b"a\r\n", b"a", b"\xe9\n", b""])
def test_bytes_that_a_forge_might_rewrite_are_not_suggested(before):
    assert replacements(before, before + b"b\n") == []


def test_a_patch_maps_each_shown_line_to_its_old_number():
    patch = "@@ -1,3 +1,3 @@\n a\n--- b\n+++ c\n d\n@@ -9 +9,2 @@\n e\n+f\n\\ No newline\n"

    assert parse_diff("new", "old", patch).hunks == ({1: 1, 2: None, 3: 3}, {9: 9, 10: None})
