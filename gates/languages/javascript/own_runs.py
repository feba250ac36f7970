"""The project's own command once more, without even the probe that reports each test's result."""

from collections.abc import Sequence
from dataclasses import replace

from gates.contract.trials import Status
from gates.languages.javascript.launcher import gist
from gates.languages.javascript.trial import TrialRun

_SPARE_SECONDS = 30


def confirm_without_probe(run: TrialRun, existing: Sequence[str]) -> None:
    """An exit status is never a pass, but it can take one away. `existing` are the test files."""
    session, launcher = run.session, run.launcher
    passed = [case for case in run.cases.values() if case.status is Status.PASSED]
    if not passed or any(case.status.is_failure for case in run.cases.values()):
        return
    seconds = _SPARE_SECONDS + 3 * run.seconds
    done = launcher.run_plainly(session.test_files, session.overlay, seconds)
    if done.ok or done.timed_out:
        return
    # The command may fail for any file, as it does with a floor on coverage.
    others = [path for path in existing if path in session.test_files] or existing[:1]
    if others and launcher.run_plainly(others, {}, seconds).ok:
        failed = (replace(case, status=Status.FAILED, message=gist(done)[-700:]) for case in passed)
        run.cases |= {case.id: case for case in failed}
