"""`testwright selftest`."""

import signal
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from bot.operate.selftest.outcome import Report, Tier
from bot.settings import Settings, load_settings
from gates.errors import ExplainedError, UsageError
from handlers.cli.doctor import diagnose
from handlers.cli.options import EnvFile

_DAY = 24 * 3600


def selftest(
    tier: Annotated[
        list[Tier] | None, typer.Option(help="Run only this tier. May be repeated.")
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            help="A scratch project for the live tier: github:OWNER/REPO, gitlab:GROUP/PROJECT or "
            "github:OWNER/REPO,fork=OTHER/REPO. May be repeated."
        ),
    ] = None,
    report: Annotated[
        bool, typer.Option("--report", help="Post the result to TESTWRIGHT_SELFTEST_WEBHOOK_URL.")
    ] = False,
    daily_at: Annotated[
        datetime | None,
        typer.Option(formats=["%H:%M"], help="Keep running, and test each day at this UTC time."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Keep the record of each run that fails in this folder.")
    ] = None,
    env_file: EnvFile = None,
) -> None:
    """Check that Testwright itself works, from its settings to a whole conversation."""
    from bot.operate.selftest.report import render_observation
    from bot.operate.selftest.tiers import SelfTest, choose_tiers

    settings = load_settings(env_file)
    if report and not settings.selftest_webhook_url:
        raise UsageError(
            "--report needs a Discord or Slack webhook. Set TESTWRIGHT_SELFTEST_WEBHOOK_URL."
        )
    targets = target or settings.selftest_targets.split()
    tiers = choose_tiers(tier or (), targets)
    # As an exception, so that teardown runs.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _frame: sys.exit(128 + number))

    def passes() -> bool:
        found = SelfTest(
            settings,
            targets,
            doctor=lambda: diagnose(env_file),
            listener=lambda seen: print(render_observation(seen), flush=True),
        ).run(tiers)
        _publish(found, settings, out, post=report)
        return not found.failures

    if daily_at is None:
        raise typer.Exit(0 if passes() else 1)
    while True:
        wait = seconds_until(daily_at, datetime.now(UTC))
        print(f"The next self-test is at {daily_at:%H:%M} UTC.", file=sys.stderr, flush=True)
        time.sleep(wait)
        try:
            passes()
        except ExplainedError as error:
            print(f"testwright: {error}", file=sys.stderr)


def seconds_until(time_of_day: datetime, now: datetime) -> float:
    today = now.replace(hour=time_of_day.hour, minute=time_of_day.minute, second=0, microsecond=0)
    return (today - now).total_seconds() % _DAY


def _publish(found: Report, settings: Settings, out: Path | None, *, post: bool) -> None:
    from bot.operate.selftest.notify import post_report
    from bot.operate.selftest.report import render_failures, render_report, render_verdict
    from bot.runs.folder import write_folder

    explanation = render_failures(found)
    records = [seen.record for seen in found.failures if seen.record]
    if records:
        print(f"\n{explanation}")
    print(f"\n{render_verdict(found)}", flush=True)
    try:
        for record in records if out else ():
            write_folder(record, (out or Path()) / record.run_id)
    finally:
        if post and settings.selftest_webhook_url:
            url = settings.selftest_webhook_url.get_secret_value()
            post_report(url, render_report(found), explanation)
