"""One self-test: its tiers in order, within a budget, leaving nothing behind."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from redis import RedisError

from bot.operate.doctor.checks import Check, guarded
from bot.operate.doctor.results import CheckResult, failed, ok, skipped, warning
from bot.operate.examples import example_names
from bot.operate.find_run import find_run
from bot.operate.selftest.folder import clear_abandoned, scratch
from bot.operate.selftest.live import LiveTarget, new_prefix, run_live, teardown
from bot.operate.selftest.local import LocalTier
from bot.operate.selftest.outcome import Report, SelfTestLimits, Tier, TierResult
from bot.operate.selftest.unit import run_suite, unit_obstacle
from bot.runs.record import RunRecord
from bot.settings import Settings
from gates.errors import ExplainedError, UsageError

_NO_TARGET = "no scratch project is named; give --target or set TESTWRIGHT_SELFTEST_TARGETS"


def choose_tiers(asked: Collection[Tier], targets: Sequence[str]) -> list[Tier]:
    """All of them by default. One that was asked for by name must be able to run."""
    for target in targets:
        LiveTarget.parse(target)
    for tier in asked:
        if obstacle := _obstacle(tier, targets):
            raise UsageError(f"The {tier} tier cannot run: {obstacle}.")
    return [tier for tier in Tier if tier in asked or not asked]


class SelfTest:
    def __init__(
        self,
        settings: Settings,
        targets: Sequence[str],
        doctor: Callable[[], Iterable[CheckResult]],
        listener: Callable[[TierResult], None],
    ) -> None:
        self._settings, self._targets = settings, targets
        self._doctor, self._listener = doctor, listener
        self._prefix = new_prefix()
        self._budget = SelfTestLimits(settings.selftest_max_seconds, settings.selftest_max_dollars)
        self._seen: list[TierResult] = []

    def run(self, tiers: Sequence[Tier]) -> Report:
        for prefix in clear_abandoned(self._clear_target):
            self._see("teardown", ok(prefix, "cleared up after this self-test, which was killed"))
        touched = self._targets if Tier.LIVE in tiers else ()
        with scratch(self._prefix, touched) as folder:
            for tier in tiers:
                if obstacle := _obstacle(tier, self._targets):
                    self._see(tier, skipped(tier, obstacle))
                else:
                    self._attempt(tier, tier, partial(self._run_tier, tier, folder / tier))
        return self._close_the_books()

    def _close_the_books(self) -> Report:
        budget = self._budget
        if budget.unpriced_runs:
            detail = "a run's cost is unknown, so the dollar budget may have been passed"
            fix = "Set the model's prices, and REDIS_URL to reach the live runs' records."
            self._see("budget", warning("budget", detail, fix))
        if overrun := budget.overrun:
            fix = "Raise TESTWRIGHT_SELFTEST_MAX_SECONDS or _MAX_DOLLARS, or run fewer tiers."
            self._see("budget", failed("over budget", overrun, fix))
        dollars = None if budget.unpriced_runs else budget.dollars
        return Report(self._prefix, tuple(self._seen), budget.seconds, dollars)

    def _run_tier(self, tier: Tier, folder: Path) -> list[CheckResult]:
        match tier:
            case Tier.STATIC:
                return list(self._doctor())
            case Tier.UNIT:
                return [run_suite(folder, self._budget.seconds_left)]
            case Tier.LOCAL:
                local = LocalTier(self._settings, folder, self._budget)
                for name in example_names():
                    self._attempt_run(tier, name, partial(local.check, name))
            case Tier.LIVE:
                for target in self._targets:
                    self._attempt_run(tier, target, partial(self._converse, target))
        return []

    def _converse(self, target: str) -> tuple[CheckResult, RunRecord | None]:
        live = run_live(
            self._settings,
            LiveTarget.parse(target),
            self._prefix,
            seconds=self._budget.seconds_left,
        )
        record = None
        if live.run_id:
            with suppress(ExplainedError, RedisError):
                record = find_run(live.run_id, self._settings)
            self._budget.spend(record.result.cost.dollars if record else live.dollars)
        return (ok if live.ok else failed)(target, live.detail), record

    def _attempt_run(
        self, tier: Tier, name: str, check: Callable[[], tuple[CheckResult, RunRecord | None]]
    ) -> None:
        records: list[RunRecord | None] = [None]

        def run() -> list[CheckResult]:
            finding, records[0] = check()
            return [finding]

        for finding in self._within_budget(name, run):
            self._see(tier, finding, records[0])

    def _attempt(self, tier: Tier, name: str, check: Check) -> None:
        for finding in self._within_budget(name, check):
            self._see(tier, finding)

    def _within_budget(self, name: str, check: Check) -> Sequence[CheckResult]:
        if self._budget.overrun:
            return [skipped(name, "the budget was used up")]
        return guarded(name, check, self._settings)

    def _clear_target(self, target: str, prefix: str) -> None:
        def clear() -> list[CheckResult]:
            teardown(self._settings, LiveTarget.parse(target), prefix)
            return []

        for problem in guarded(target, clear, self._settings):
            fix = f"Delete the branches named {prefix}-*, or let a later live run do it."
            self._see("teardown", warning(target, problem.detail, fix))

    def _see(self, tier: str, finding: CheckResult, record: RunRecord | None = None) -> None:
        self._seen.append(TierResult(tier, finding, record))
        self._listener(self._seen[-1])


def _obstacle(tier: Tier, targets: Sequence[str]) -> str:
    if tier is Tier.UNIT:
        return unit_obstacle()
    return _NO_TARGET if tier is Tier.LIVE and not targets else ""
