"""Whether each package's tests can run, with or without a change. Nothing is generated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.pipeline.context import Context
from bot.pipeline.preparing import Installation, describe, install_package
from bot.pipeline.reading import ScopedChange, read_change
from bot.pipeline.result import Conclusion, StepValue, carry_out, conclude_from
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult
from gates.baseline.scope import ChangedPackage, sample_packages
from gates.baseline.suite_check import SuiteCheck, check_suite
from gates.errors import SetupError
from gates.repo.workspace import Workspace


@dataclass(frozen=True)
class SetupCheck:
    result: RunResult
    packages: dict[str, SuiteCheck | SetupError]  # by description
    folders: dict[str, str]  # each package's, by description
    workspace: Workspace | None  # Its files are gone.


def check_setup(request: Request, resources: Resources, *, package: str = "") -> SetupCheck:
    """With the request's config alone. Of every package that has tests, unless one is named."""
    context = Context(request, resources, uses_learned_config=False)
    packages: dict[str, SuiteCheck | SetupError] = {}
    read: list[ScopedChange] = []
    folders: dict[str, str] = {}

    def steps() -> Iterator[StepValue]:
        read.append(read_change(context, needs_files=True))
        yield (scoped := read[0])
        sampled = scoped.scope.packages or sample_packages(
            scoped.workspace, context.config.skips_path, only=package
        )
        folders.update({describe(changed): changed.folder for changed in sampled})
        yield from _check(context, scoped, sampled, packages)

    result = carry_out(context, steps())
    return SetupCheck(result, packages, folders, read[0].workspace if read else None)


def _check(
    context: Context,
    scoped: ScopedChange,
    sampled: Sequence[ChangedPackage],
    found: dict[str, SuiteCheck | SetupError],
) -> Iterator[StepValue]:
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
        yield conclude_from(errors[0], context)
    elif found:
        yield Conclusion(Outcome.NOTHING_TO_TEST, "The existing tests were run.")
    else:
        reason = "The repository holds no code for which tests can be written."
        yield Conclusion(Outcome.UNSUPPORTED, reason)
