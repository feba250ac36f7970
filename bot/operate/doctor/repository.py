"""Whether a repository's tests can run in the sandbox. No model is asked."""

from bot.operate.doctor.results import CheckResult, failed, ok, warning
from bot.pipeline import check_setup
from bot.runs.folder import save_local
from bot.runs.record import make_record
from bot.values.request import Request, Resources
from bot.values.results import Outcome


def check_repository(request: Request, resources: Resources) -> list[CheckResult]:
    record = make_record(check_setup(request, resources), resources.recorder, resources.settings)
    result = record.result
    notices = [warning("repository", notice.text) for notice in result.warnings]
    if result.outcome is Outcome.NOTHING_TO_TEST:
        return [ok("repository", result.reason), *notices]
    if result.failure is None:
        return [failed("repository", result.reason), *notices]
    save_local(record, resources.settings)
    fix = (
        f"`testwright explain {record.run_id}` shows the whole output; docs/supported.md has more."
    )
    if line := result.failure.config_line:
        fix = f"Put `{line}` in .testwright.toml, and run the doctor again."
    return [failed("repository", result.reason, fix, result.failure.output), *notices]
