"""The `local` tier: the pipeline on the bundled fixes of known bugs."""

from pathlib import Path

from bot.generate.registry import KEYLESS, resolve
from bot.operate.doctor.results import CheckResult, failed, ok
from bot.operate.examples import (
    BASE_BRANCH,
    HEAD_BRANCH,
    REPOSITORY_NAME,
    Example,
    build_example,
    load_example,
)
from bot.operate.selftest.outcome import SelfTestLimits
from bot.operate.selftest.referee import Referee
from bot.pipeline import review
from bot.pipeline.sandbox import open_sandbox
from bot.runs.record import RunRecord, make_record
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from bot.values.results import RunResult
from gates.errors import LimitError
from gates.judge.verdicts import OnBase
from gates.repo.git import GitError


class LocalTier:
    def __init__(self, settings: Settings, folder: Path, budget: SelfTestLimits) -> None:
        """All that it writes goes into `folder`. Raises SandboxError and SetupError."""
        self._settings = settings.model_copy(update={"data_dir": folder / "data"})
        self._folder, self._budget = folder, budget
        # A coding client would keep its state in the real home.
        self._generator = "claude" if resolve("auto", settings) == "claude" else KEYLESS
        self._sandbox = open_sandbox(settings)
        self._referee = Referee(self._sandbox, folder / "referee")

    def check(self, name: str) -> tuple[CheckResult, RunRecord]:
        example = load_example(name)
        record = self._review(example)
        self._budget.spend(record.result.cost.dollars)
        return self._judge(example, record.result), record

    def _review(self, example: Example) -> RunRecord:
        dollars = min(self._settings.max_dollars_per_run, self._budget.dollars_left)
        settings = self._settings.model_copy(update={"max_dollars_per_run": dollars})
        request = Request(
            repo=build_example(self._folder / example.name, example.name),
            base=BASE_BRANCH,
            head=HEAD_BRANCH,
            repository=REPOSITORY_NAME,
            title=example.title,
            generator=self._generator,
        )
        recorder = Recorder()
        resources = Resources(settings, self._sandbox, recorder, checkpoint=self._check_time)
        return make_record(review(request, resources), recorder, settings)

    def _check_time(self) -> None:
        if not self._budget.seconds_left:
            raise LimitError("The self-test's time ran out.")

    def _judge(self, example: Example, result: RunResult) -> CheckResult:
        name, proposal = example.name, result.proposal
        if proposal is None:
            return failed(name, f"no test was offered ({result.outcome}): {result.reason}")
        try:
            on_fixed = self._referee.results(example, proposal.patch, fixed=True)
            on_buggy = self._referee.results(example, proposal.patch, fixed=False)
        except GitError as error:
            return failed(name, "the patch does not apply", output=error.output)
        offered = {f"{test.file}::{test.name}": test.on_base for test in proposal.tests}
        if red := sorted(test for test in {*offered, *on_fixed} if not on_fixed.get(test)):
            return failed(name, f"{red[0]} does not pass on the fixed source")
        caught = {test for test in offered if on_buggy.get(test) is False}
        if not caught:
            return failed(name, "no offered test fails on the buggy source")
        for test, claim in offered.items():
            if (claim is OnBase.PASSES) == (test in caught):
                return failed(name, f"the review is wrong about {test} on the buggy source")
        shown = f"{len(caught)} of {len(offered)} tests fail on the buggy source"
        return ok(name, f"{shown}, and all pass on the fixed one ({result.generator})")
