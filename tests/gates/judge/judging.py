"""One change, one existing test and the gates, on a toolchain that follows a script."""

from gates.baseline.measure import measure_baseline
from gates.contract.trials import Distortion, Status
from gates.judge.evidence import MeasuredPackage
from gates.judge.run import judge, judge_as_placed
from gates.values import TestFile
from tests.fakes.toolchain import case
from tests.packages import scripted_package
from tests.repos import source
from tests.reviews import INCLUSIVE, SHOP
from tests.workspaces import changed, workspace_of

SOURCE = "shop/shipping.py"
CHANGE = changed(SOURCE, SHOP[SOURCE], INCLUSIVE[SOURCE])
EXISTING = "tests/test_shipping.py"
NEW = "tests/test_new.py"
IMPORT = "from shop.shipping import cost\n"
ONE_TEST = f"{IMPORT}\n\ndef test_new():\n    assert cost(50) == 0\n"
TWO_TESTS = f"{ONE_TEST}\n\ndef test_other():\n    assert cost(51) == 0\n"


def passed(**fields):
    """A pass that ran the changed line."""
    return case(**{"lines": {SOURCE: {2, 3}}, **fields})


def failed(message="assert 4 == 0", **fields):
    return passed(status=Status.FAILED, message=message, **fields)


def blind(_turn):
    """A test that runs the changed line and passes whatever that does."""
    return passed()


def sound(turn, **fields):
    """A test that fails on the base, on each planted bug and on a wrong value."""
    if turn.trial.distortion in (Distortion.MORE, Distortion.LESS):
        return failed(distorted=True, **fields)
    return failed(**fields) if turn.session.on_base or turn.trial.mutant else passed(**fields)


def sound_unless(condition, result):
    """A script for a sound test that gives `result` on the turns for which `condition` holds."""
    return lambda turn: result if condition(turn) else sound(turn)


def package_of(folder, script, files=None, change=CHANGE, **toolchain_fields):
    workspace = workspace_of(folder, SHOP | {SOURCE: change.after} | (files or {}))
    base = {SOURCE: change.before}
    return scripted_package(workspace, [change], base, script, **toolchain_fields)


def judged(folder, new=sound, code=ONE_TEST, *, existing=blind, final=(), **package_fields):
    """`new` is the script for the tests in `code`, and `existing` for those in the repository.

    `code` is the text of the file NEW, or several files' texts by path.
    """
    texts = code if isinstance(code, dict) else {NEW: code}

    def script(turn):
        return (new if turn.test.startswith(tuple(texts)) else existing)(turn)

    package = package_of(folder, script, **package_fields)
    files = [TestFile(path=path, content=source(text).encode()) for path, text in texts.items()]
    measured = MeasuredPackage(package, measure_baseline(package))
    if final:
        return judge_as_placed(measured, files, dict.fromkeys(final, measured.baseline.unguarded))
    return judge(measured, files)


def verdict_on(folder, *arguments, **options):
    (verdict,) = judged(folder, *arguments, **options).verdicts
    return verdict


def gates_of(judgement):
    return {verdict.name: verdict.gate for verdict in judgement.verdicts}
