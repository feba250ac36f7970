"""Passes: the test passes on the head, with its assertions really executed."""

from gates.contract.trials import Status
from gates.judge.evidence import PendingTest, Rejection
from gates.judge.verdicts import Gate

ADVICE = {
    Status.FAILED: "It fails on this change: {}. Check the expected value against the intent.",
    Status.CRASHED: "It crashes: {}. Mend the set-up or the call.",
    Status.MISSING: "It uses something that does not exist: {}. Mend the name or the import.",
    Status.SKIPPED: "It does not count as a pass: {}. Remove the mark, or the test.",
    Status.TIMED_OUT: "It never ends: {}. Remove the loop or the wait.",
    Status.ABORTED: "It was stopped: {}. Keep the test small, and let it return.",
}


def check(test: PendingTest) -> Rejection | None:
    for case in test.cases:
        if case.status is not Status.PASSED:
            said = case.message.rstrip(".")
            if case.status.is_failure:
                said = "`" + said.replace("`", "'") + "`"
            return Rejection(Gate.PASSES, ADVICE[case.status].format(said))
    if not test.cases:
        return Rejection(
            Gate.PASSES,
            "The test runner did not run it. Name and place it as the other tests are.",
        )
    executed = [case.lines.get(test.file.path, frozenset()) for case in test.cases]
    assertions = test.shape.assertion_lines
    if assertions and all(assertions.isdisjoint(lines) for lines in executed):
        return Rejection(
            Gate.PASSES,
            "None of its assertions was executed. Move one out of the loop, branch or "
            "block that skips it.",
        )
    return None


def does_not_load(error: str) -> Rejection:
    return Rejection(Gate.PASSES, f"The file does not load: {error}. Mend its imports and set-up.")
