from hypothesis import given
from hypothesis import strategies as st

from gates.languages.formatting import keep_existing

LINES = st.sampled_from(["", "a", "b", "c( )", "c()"])


def test_only_changes_within_the_added_lines_are_taken():
    draft, tidy = ["old( )", "", "new( )"], ["old()", "", "new()"]
    assert keep_existing(["old( )"], draft, tidy) == ["old( )", "", "new()"]


def test_a_cut_frees_an_added_line_that_touches_an_untidy_old_one():
    versions = ["old( )"], ["old( )", "new( )"], ["old()", "new()"]
    assert keep_existing(*versions) == ["old( )", "new( )"]
    assert keep_existing(*versions, cuts=[(1, 1)]) == ["old( )", "new()"]


def test_an_added_line_is_not_lost_when_the_formatter_moves_it_among_untidy_old_ones():
    old = ["b( )", "c"]
    assert keep_existing(old, [*old, "a"], ["a", "b()", "c"]) == [*old, "a"]


@given(st.lists(st.tuples(LINES, st.booleans())), st.lists(LINES))
def test_every_old_line_survives_whatever_the_formatter_writes(draft, tidy):
    old = [line for line, is_old in draft if is_old]
    remaining = iter(keep_existing(old, [line for line, _ in draft], tidy))
    assert all(line in remaining for line in old)
