"""The step that offers edits for the tests that a change breaks on purpose."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bot.generate.providers.containment import unchanged
from bot.generate.updates.asking import Item, Reply, is_usable, prompt_for, read_reply
from bot.generate.updates.intent import Intent
from bot.pipeline.additions import INVISIBLE, UnsafeFileError, check_place, patch_of
from bot.pipeline.context import Context
from bot.pipeline.entries import notice
from bot.pipeline.preparing import Measurement
from bot.pipeline.reading import ScopedChange
from bot.values.results import RunWarning
from bot.values.updates import TestUpdate, UpdateProposal
from gates.contract.trials import file_of, id_of_test, name_of
from gates.deadline import Deadline
from gates.errors import DeadlineError, ExplainedError
from gates.existing.editing import edited, fault_in
from gates.existing.parts import words
from gates.existing.updated import Prover
from gates.existing.versions import Version
from gates.judge.evidence import MeasuredPackage
from gates.values import IMPORTS

if TYPE_CHECKING:
    from bot.generate.loop.caller import Caller

STEP = "update"
SHARE = 0.4  # of the time that the run has left
MOST_TESTS = 30
MOST_REPLIES = 3
# Each further proof follows the loss of at least one update.
MOST_PROOFS = 4


@dataclass(frozen=True)
class Updates:
    updates: tuple[TestUpdate, ...] = ()
    proposal: UpdateProposal | None = None
    refused: Mapping[str, str] = field(default_factory=dict)  # why, by the test's id
    setbacks: tuple[ExplainedError, ...] = ()

    @property
    def warnings(self) -> Iterator[RunWarning]:
        for test, reason in self.refused.items():
            name, why = name_of(test).replace("`", "'"), reason.partition("\n")[0]
            what = "the imports" if name == IMPORTS else f"`{name}`"
            yield notice(f"No update is offered for {what}. {why}", file_of(test))


def caller_for_updates(context: Context, measurement: Measurement) -> "Caller | None":
    """None if no test is broken, or if there is no model, which alone can read the intent."""
    if not any(measured.baseline.broken for measured in measurement.packages):
        return None
    from bot.generate.registry import caller_of  # `gate` never needs this slow import.

    return caller_of(context.generator)


def update_stale_tests(
    context: Context, scoped: ScopedChange, measurement: Measurement, caller: "Caller | None"
) -> Updates:
    if not caller:
        return Updates()
    stale = [measured for measured in measurement.packages if measured.baseline.broken]
    until, setbacks = context.deadline.share(SHARE), []
    earlier = context.request.earlier_result
    packages = [_Package(context, scoped, measured, until) for measured in stale]
    with context.recorder.step(STEP, mostly_waits=True), context.sandbox.until(until):
        for package in packages:
            try:
                package.take(earlier.updates if earlier else ())
                package.ask(caller)
            except ExplainedError as error:
                setbacks.append(_as_setback(error))
            finally:
                context.recorder.generated(context.generator.name, context.generator.cost)
    return _gathered(context, scoped, packages, setbacks)


def take_updates(
    context: Context, scoped: ScopedChange, measurement: Measurement, updates: Sequence[TestUpdate]
) -> Updates:
    """Those of an earlier run's updates that still hold, with no model."""
    packages = [_Package(context, scoped, m, context.deadline) for m in measurement.packages]
    with context.recorder.step(STEP):
        for package in packages:
            package.take(updates)
    return _gathered(context, scoped, packages, ())


def _id(update: TestUpdate) -> str:
    return f"{update.file}::{update.name}"


def _as_setback(error: ExplainedError) -> ExplainedError:
    if isinstance(error, DeadlineError):
        return DeadlineError("There was no time to update all the tests that this change breaks.")
    return error


def _gathered(
    context: Context,
    scoped: ScopedChange,
    packages: Sequence["_Package"],
    setbacks: Sequence[ExplainedError],
) -> Updates:
    updates = tuple(update for package in packages for update in package.proven.values())
    refused = {t: why for p in packages for t, why in p.refused.items() if t not in p.proven}
    files = tuple(
        parts.file
        for package in packages
        for parts in package.prover.files(_texts(package.proven)).values()
    )
    subject = "test: update stale tests"
    proposal = UpdateProposal(
        head=scoped.change.head,
        message="\n\n".join(filter(None, (subject, "\n".join(context.config.commit_trailers))))
        + "\n",
        files=files,
        patch=patch_of([(scoped.workspace.read(file.path), file) for file in files]),
    )
    return Updates(updates, proposal if updates else None, refused, tuple(setbacks))


def _texts(updates: Mapping[str, TestUpdate]) -> dict[str, str]:
    return {test: update.after for test, update in updates.items()}


class _Package:
    """One package's stale tests. `proven` only ever holds updates that were proven together."""

    def __init__(
        self, context: Context, scoped: ScopedChange, measured: MeasuredPackage, until: Deadline
    ) -> None:
        request, changed = context.request, scoped.change.files
        self._context, self._measured, self._until = context, measured, until
        self._intent = Intent(request.title, request.description, changed)
        head = Version(measured.package, until=until.earlier_by(2))
        self.prover = Prover(head, measured.baseline, changed)
        self.proven: dict[str, TestUpdate] = {}
        self.refused: dict[str, str] = {}
        self.items = list(self._items())

    def _items(self) -> Iterator[Item]:
        failures: dict[str, list[str]] = defaultdict(list)
        for case, message in self._measured.baseline.broken.items():
            failures[id_of_test(case)].append(message)
        room = MOST_TESTS
        for path in sorted(set(map(file_of, failures))):
            parts, items = self.prover.parts(path), []
            try:
                check_place(self._measured.package, path)
                parts.content.decode()
            except (UnsafeFileError, UnicodeDecodeError):
                continue
            # A file that does not load hides which of its tests are stale.
            dropped = self._intent.dropped_names if path in failures else set()
            for name in parts.tests:
                test, text = f"{path}::{name}", parts.text(name)
                if test in failures or dropped & words(text):
                    items.append(Item(test, text, failures.get(test, ())))
            if room > 0 and IMPORTS in parts.spans and (items or path in failures):
                yield Item(f"{path}::{IMPORTS}", parts.text(IMPORTS), failures.get(path, ()))
            yield from items[:room]
            for item in items[room : room + 1]:
                self.refused[item.id] = f"One run updates at most {MOST_TESTS} tests."
            room = max(0, room - len(items))

    def take(self, earlier: Sequence[TestUpdate]) -> None:
        texts = {item.id: item.text for item in self.items}
        self.prove({_id(u): u for u in earlier if texts.get(_id(u)) == u.before})

    def ask(self, caller: "Caller") -> None:
        wanted, faults = dict(self.proven), dict[str, str]()
        is_open = any(item.failures and item.id not in self.proven for item in self.items)
        for _ in range(MOST_REPLIES if is_open else 0):
            reply = self._reply(caller, wanted, faults)
            dropped = {*faults, *reply.left, *reply.faults}
            wanted = {t: u for t, u in wanted.items() if t not in dropped} | reply.updates
            self.refused |= reply.faults | {
                t: why for t, why in reply.left.items() if name_of(t) != IMPORTS
            }
            faults = reply.faults | (self.prove(wanted) if wanted != self.proven else {})
            if not faults:
                return

    def _reply(
        self, caller: "Caller", tried: Mapping[str, TestUpdate], faults: Mapping[str, str]
    ) -> Reply:
        self._context.progress("Asking which of the broken tests are only out of date")
        prompt = prompt_for(self._intent, self.items, _texts(tried), faults)
        workspace = self._measured.package.workspace
        with unchanged(workspace) if caller.provider.needs_containing else nullcontext():
            (text,) = caller.ask([prompt], None, until=self._until, is_usable=is_usable)
        if isinstance(text, ExplainedError):
            raise text
        return read_reply(text, self.items)

    def prove(self, updates: Mapping[str, TestUpdate]) -> dict[str, str]:
        """Keeps those that hold, and returns the faults of the others."""
        faults = {t: fault for t, update in updates.items() if (fault := self._fault_in(update))}
        self.refused |= faults
        for _ in range(MOST_PROOFS):
            left = {
                i.id: updates[i.id] for i in self.items if i.id in updates.keys() - faults.keys()
            }
            if not left or left == self.proven:
                self.proven = left
                break
            with self._context.busy_step(STEP):
                self._context.progress("Proving the updated tests")
                found = self.prover.faults(_texts(left))
            if not found:
                self.proven = left
                break
            faults |= found
            self.refused |= found
        return faults

    def _fault_in(self, update: TestUpdate) -> str:
        """All that is checked outside the sandbox."""
        old, name = self.prover.parts(update.file), update.name
        if (
            INVISIBLE.findall(update.after) != INVISIBLE.findall(update.before)
            or "\r" in update.after
        ):
            return "It holds invisible control characters. Write them as escapes."
        if fault := fault_in(old, name, update.after):
            return fault
        new = edited(old, {name: update.after})
        expects_otherwise = (
            name != IMPORTS and old.tests[name].expectations != new.tests[name].expectations
        )
        return self._intent.fault_in(
            update.justification,
            update.quoted_from,
            changes_expectation=expects_otherwise,
            failures=[said for i in self.items if i.id == _id(update) for said in i.failures],
        )
