from hypothesis import given
from hypothesis import strategies as st

from gates.contract.mutants import Mutant, choose
from gates.judge.selection import evidence, select
from gates.judge.verdicts import OnBase, Verdict


def bug(number, function="f"):
    return Mutant(
        path="a.py",
        line=number,
        kind="constant",
        start=number,
        end=number + 1,
        replacement=b"0",
        before="1",
        after="0",
        function=function,
        reached_by=frozenset(),
    )


def verdict(name, bugs=(), lines=(), behaviours=(), length=2, private=False):
    return Verdict(
        file="t.py",
        name=str(name),
        catches=tuple(map(bug, bugs)),
        new_lines=frozenset(("a.py", line) for line in lines),
        behaviours=frozenset(map(str, behaviours)),
        length=length,
        uses_private=private,
    )


def held(verdicts):
    return set().union(*map(evidence, verdicts))


NUMBERS = st.sets(st.integers(0, 8), max_size=4)
VERDICTS = st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS, st.integers(1, 30), st.booleans())).map(
    lambda rows: [verdict(number, *row) for number, row in enumerate(rows)]
)


@given(VERDICTS)
def test_no_evidence_is_lost_and_no_test_is_spare(verdicts):
    chosen = select(verdicts, most=100)

    assert held(chosen) == held(verdicts)
    for test in chosen:
        assert held(other for other in chosen if other is not test) != held(chosen)


@given(VERDICTS, st.integers(1, 3))
def test_the_limit_on_tests_holds(verdicts, most):
    assert len(select(verdicts, most)) <= most


def test_a_short_test_through_the_public_interface_wins():
    rivals = [
        verdict("long", [1], length=9),
        verdict("private", [1], private=True),
        verdict("plain", [1], length=3),
    ]
    assert names(rivals, 5) == ["plain"]


def names(verdicts, most):
    return [test.name for test in select(verdicts, most)]


def test_short_tests_give_way_to_one_long_one_when_they_would_be_too_many():
    rivals = [verdict("a", [1]), verdict("b", [2]), verdict("both", [1, 2], length=30)]

    assert (names(rivals, 2), names(rivals, 1)) == (["a", "b"], ["both"])


def test_under_the_limit_a_behaviour_outweighs_a_bug_and_a_bug_a_line():
    rivals = [
        verdict("lines", lines=[1, 2]),
        verdict("bug", [1]),
        verdict("behaviour", behaviours=[1]),
    ]

    assert (names(rivals, 1), names(rivals, 2)) == (["behaviour"], ["bug", "behaviour"])


def test_those_that_fail_on_the_base_come_first_and_the_rest_keep_their_order():
    failing = verdict("fails", [3]).model_copy(update={"on_base": OnBase.FAILS})
    rivals = [verdict("long", [1], length=9), verdict("short", [2]), failing]

    assert names(rivals, 5) == ["fails", "long", "short"]


def test_a_large_function_cannot_take_a_small_one_s_share_of_the_budget():
    bugs = [*(bug(number, "large") for number in range(50)), bug(60, "small"), bug(61, "small")]

    chosen = choose(bugs, 6)

    assert [mutant.function for mutant in chosen] == ["large", "small"] * 2 + ["large"] * 2
    assert choose(reversed(bugs), 6) == chosen
