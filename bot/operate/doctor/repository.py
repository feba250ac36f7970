"""Whether a repository's tests can run in the sandbox. No model is asked."""

from collections.abc import Iterator

from bot.operate.doctor.results import CheckResult, failed, ok, warning
from bot.pipeline import SetupCheck, check_setup
from bot.report.markdown import plural
from bot.runs.folder import save_local
from bot.runs.record import make_record
from bot.runs.redact import Redactor
from bot.values.request import Request, Resources
from gates.baseline.suite_check import SuiteCheck
from gates.errors import SetupError

NAME = "repository"


def check_repository(request: Request, resources: Resources) -> list[CheckResult]:
    return findings_of(check_setup(request, resources), resources)


def findings_of(check: SetupCheck, resources: Resources) -> list[CheckResult]:
    record = make_record(check.result, resources.recorder, resources.settings)
    result, findings = record.result, list[CheckResult]()
    explain = f"`testwright explain {record.run_id}` shows the run; docs/supported.md has more."
    if result.failure:
        save_local(record, resources.settings)
    for package, found in check.packages.items():
        if isinstance(found, SuiteCheck):
            findings += _suite(package, found)
        else:
            fix = f"Put `{found.config_line}` in .testwright.toml, and run the doctor again."
            fix = fix if found.config_line else explain
            findings.append(failed(NAME, f"{package}: {found}", fix, found.output))
    is_told = any(isinstance(found, SetupError) for found in check.packages.values())
    if not check.packages or (result.failure and not is_told):
        findings.append(failed(NAME, result.reason, explain if result.failure else ""))
    findings += (warning(NAME, notice.text) for notice in result.warnings)
    hide = Redactor(resources.settings.secrets()).text
    return [
        each.model_copy(update={"detail": hide(each.detail), "output": hide(each.output)})
        for each in findings
    ]


def _suite(package: str, suite: SuiteCheck) -> Iterator[CheckResult]:
    said = f"{package}: {suite.passed} tests pass, {suite.failed} fail."
    if suite.is_mostly_red:
        fix = "If they pass in your CI, `testwright init` looks for the set-up that they lack."
        yield failed(NAME, f"{said} That is most of them.", fix, suite.errors)
    elif suite.unfinished:
        left = plural(suite.unfinished, "test file")
        yield warning(NAME, f"{said} The check stopped early, so it could not tell for {left}.")
    elif not suite.passed:
        yield warning(NAME, f"{package}: no test ran under `{suite.command}`.")
    else:
        yield ok(NAME, f"{said} New tests are proven with `{suite.command}`.")
    yield from (warning(NAME, notice) for notice in suite.notices)
