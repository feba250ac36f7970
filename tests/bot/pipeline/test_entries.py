"""How the planted bugs that a test catches are worded."""

from bot.pipeline.entries import catches
from gates.contract.mutants import Mutant, MutantKind
from gates.judge.verdicts import Verdict


def bug(path, line, before):
    place = {"path": path, "line": line, "start": line, "end": line, "reached_by": frozenset()}
    edit = {"kind": MutantKind.BOUNDARY, "replacement": b"", "before": before, "after": ""}
    return Mutant(**place, **edit, function="")


def catching(*bugs):
    return Verdict(file="test_shop.py", name="test", catches=bugs)


def test_the_bug_that_no_other_test_catches_comes_first():
    shared, own = bug("shop.py", 1, "a"), bug("shop.py", 2, "a longer one")
    tests = [catching(shared, own), catching(shared)]
    assert catches(tests[0], tests) == ("`a longer one` dropped on line 2", "`a` dropped on line 1")


def test_the_file_is_named_when_the_tests_catch_bugs_in_several():
    tests = [catching(bug("shop.py", 1, "a")), catching(bug("tax.py", 1, "a"))]
    assert catches(tests[1], tests) == ("`a` dropped on line 1 of `tax.py`",)
