"""Runs the steps about existing tests while the model writes new ones, where that is safe."""

from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial

from bot.pipeline.comparing import Comparison, compare_tests, needs_another_install
from bot.pipeline.context import Context
from bot.pipeline.preparing import Measurement
from bot.pipeline.reading import ScopedChange
from bot.pipeline.updating import Updates, caller_for_updates, update_stale_tests
from bot.pipeline.writing import Candidates
from gates.sandbox.threads import command_threads


def compare_update_and_write(
    context: Context,
    scoped: ScopedChange,
    measurement: Measurement,
    write: Callable[[], Candidates],
) -> Generator[Comparison | Updates, None, Candidates]:
    """The comparison and the updates are yielded even if the writing fails."""
    compare = partial(compare_tests, context, scoped, measurement, is_main=False)
    update = partial(update_stale_tests, context, scoped, measurement)
    caller = caller_for_updates(context, measurement)
    if not _can_overlap(context, scoped, measurement):
        yield compare()
        yield (updates := update(caller))
        return _knowing_of(updates, write())
    second = caller and caller.beside()
    with command_threads(2) as beside:
        comparing, updating = beside.submit(compare), beside.submit(update, second)
        written: Candidates | Exception
        try:
            written = write()
        except Exception as error:
            written = error
        yield comparing.result()
        yield (updates := updating.result())
    if caller and second:
        caller.keep_pace_with(second)
        context.recorder.generated(context.generator.name, context.generator.cost)
    if isinstance(written, Exception):
        raise written
    return _knowing_of(updates, written)


def _can_overlap(context: Context, scoped: ScopedChange, measurement: Measurement) -> bool:
    """Without a sandbox, two runs of a suite would compete for its ports.

    An install would write to the tree under the tests that are running.
    """
    return (
        context.sandbox.isolates
        and context.writes_remotely
        and not needs_another_install(context, scoped, measurement)
    )


def _knowing_of(updates: Updates, candidates: Candidates) -> Candidates:
    """New tests are placed away from the updates' edits."""
    files = updates.proposal.files if updates.proposal else ()
    updated = {file.path: file.content for file in files}
    packages = candidates.packages
    return Candidates(
        tuple(replace(each, measured=replace(each.measured, updated=updated)) for each in packages)
    )
