"""Whether each package's tests can run, with or without a change. Nothing is generated."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.pipeline.context import Context
from bot.pipeline.preparing import Installation, describe, install_package
from bot.pipeline.reading import read_change
from bot.pipeline.result import Conclusion, StepValue, carry_out, conclude_from
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult
from gates.baseline.scope import sample_packages
from gates.baseline.suite_check import SuiteCheck, check_suite
from gates.errors import SetupError


@dataclass(frozen=True)
class SetupCheck:
    result: RunResult
    packages: dict[str, SuiteCheck | SetupError]  # by description


def check_setup(request: Request, resources: Resources) -> SetupCheck:
    context = Context(request, resources)
    packages: dict[str, SuiteCheck | SetupError] = {}
    return SetupCheck(carry_out(context, _steps(context, packages)), packages)


def _steps(context: Context, found: dict[str, SuiteCheck | SetupError]) -> Iterator[StepValue]:
    yield (scoped := read_change(context))
    sampled = scoped.scope.packages or sample_packages(scoped.workspace, context.config.skips_path)
    for changed in sampled:
        try:
            package = install_package(context, scoped, changed)
            yield Installation((package,))
            with context.recorder.step("baseline"):
                context.progress("Running the existing tests")
                found[describe(changed)] = check_suite(package)
        except SetupError as error:
            found[describe(changed)] = error
    if errors := [each for each in found.values() if isinstance(each, SetupError)]:
        yield conclude_from(errors[0], context.recorder)
    elif found:
        yield Conclusion(Outcome.NOTHING_TO_TEST, "The existing tests were run.")
    else:
        reason = "The repository holds no code for which tests can be written."
        yield Conclusion(Outcome.UNSUPPORTED, reason)
