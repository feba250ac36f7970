from types import SimpleNamespace

import pytest

from bot.pipeline.additions import patch_of
from gates.baseline.measure import measure_baseline
from gates.deadline import Deadline
from gates.findings.fixes import Edit, edited, edits_in, try_fix
from gates.findings.versions import Versions
from gates.judge.evidence import MeasuredPackage
from gates.repo.change import ChangedFile
from gates.values import TestFile
from tests.gates.judge import judging


def package(text):
    file = ChangedFile(path="a b.py", old_path=None, before=None, after=text)
    return SimpleNamespace(sources=[file])


def test_the_match_nearest_to_the_finding_is_edited_and_line_endings_are_kept():
    edit = Edit("a b.py", ("x",), ("y", "z"), near=3)
    assert edited(package(b"x\r\nw\r\nx\r\n"), [edit]) == {"a b.py": b"x\r\nw\r\ny\r\nz\r\n"}


def test_a_diff_still_applies_once_its_lines_have_moved():
    diff = patch_of([(b"a\n-- b\nc\n", TestFile(path="a b.py", content=b"a\nB\nc\n"))]).decode()
    assert edited(package(b"0\n1\na\n-- b\nc\n"), edits_in(diff)) == {"a b.py": b"0\n1\na\nB\nc\n"}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (Edit("tests/test_a.py", ("x",), ("y",)), "not one of the changed source files"),
        (Edit("a b.py", ("q",), ("y",)), "old lines are not in"),
        (Edit("a b.py", (), ("y",)), "old lines are not in"),
        (Edit("a b.py", ("x",), ("x",)), "changes 0 lines"),
        (Edit("a b.py", ("x",), ("y",) * 30), "changes 31 lines"),
        (Edit("a b.py", ("x",), ("y\u202e",)), "invisible"),
    ],
)
def test_an_edit_that_may_not_be_offered_is_refused_with_its_cause(edit, cause):
    with pytest.raises(ValueError, match=cause):
        edited(package(b"x\n"), [edit])


@pytest.mark.parametrize(("failing_runs", "is_proven"), [(1, True), (2, False)])
def test_an_existing_test_counts_against_a_fix_only_if_it_fails_again(
    tmp_path, failing_runs, is_proven
):
    results = [judging.failed()] * failing_runs

    def script(turn):
        is_hit = turn.test.startswith(judging.EXISTING) and b"# Fixed" in turn.read(judging.SOURCE)
        return results.pop() if is_hit and results else judging.passed()

    package = judging.package_of(tmp_path, script)
    versions = Versions(MeasuredPackage(package, measure_baseline(package)), Deadline())
    first = judging.CHANGE.after.decode().splitlines()[0]
    edit = Edit(judging.SOURCE, (first,), (f"{first}  # Fixed",))
    reproduction = TestFile(path=judging.NEW, content=judging.ONE_TEST.encode())
    assert (try_fix(versions, [edit], reproduction, {}).problem == "") is is_proven
