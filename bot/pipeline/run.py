"""One run's working folder, its first three steps, and what it has found so far."""

import hashlib
import traceback
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.pipeline.entries import (
    baseline_warnings,
    count_mutants,
    notice,
    scope_notices,
    unguarded_warnings,
)
from bot.pipeline.replay import Replay, dump_baseline, dump_cases
from bot.pipeline.sandbox import cache_folder, trim_cache
from bot.values.proposal import Proposal
from bot.values.request import Request, Resources
from bot.values.results import (
    ChecklistItem,
    Cost,
    Outcome,
    RunResult,
    RunWarning,
    StepFailure,
    TestEntry,
    WarningKind,
)
from gates.baseline.measure import measure_baseline
from gates.baseline.package import InstalledPackage
from gates.baseline.scope import ChangedPackage, Scope, scope_of
from gates.contract.language import Project
from gates.contract.mutants import Mutant
from gates.errors import ExplainedError, LimitError, SetupError
from gates.judge.evidence import MeasuredPackage
from gates.judge.run import Judgement, judge
from gates.judge.stable import CONDITIONS
from gates.judge.verdicts import Gate
from gates.languages.registry import is_source
from gates.repo.change import Change
from gates.repo.diff import read_changed_files
from gates.repo.export import export
from gates.repo.history import History
from gates.repo.workspace import Workspace
from gates.sandbox.command import Command, Completed, Sandbox
from gates.sandbox.output import remove_folder
from gates.values import TestFile

Conclusion = tuple[Outcome, str]


@dataclass(frozen=True)
class _Checked:
    """A sandbox that first asks whether the run is still wanted."""

    sandbox: Sandbox
    checkpoint: Callable[[], None]

    @property
    def isolates(self) -> bool:
        return self.sandbox.isolates

    def run(self, command: Command) -> Completed:
        self.checkpoint()
        return self.sandbox.run(command)


class Run:
    change: Change
    workspace: Workspace
    scope: Scope

    def __init__(
        self, request: Request, resources: Resources, replay: Replay | None = None
    ) -> None:
        self.request, self.resources, self.replay = request, resources, replay
        self.recorder, self.settings = resources.recorder, resources.settings
        self.config = request.config.within(resources.settings)
        self.folder = resources.settings.data_dir.resolve() / "work" / self.recorder.run_id
        self.benches: list[MeasuredPackage] = []
        self.tests: list[TestEntry] = []
        self.warnings: list[RunWarning] = []
        self.checklist: list[ChecklistItem] = []
        self.caught: set[Mutant] = set()
        self.proposal: Proposal | None = None
        self.generator = ""
        self.cost: Callable[[], Cost] = Cost
        self.setup_error: SetupError | None = None  # of a package that was left out
        self.facts: dict[str, str] = {}

    def carry_out(self, steps: Callable[["Run"], Conclusion]) -> RunResult:
        failure, outcome = None, Outcome.SKIPPED
        try:
            self.recorder.keep("request.json", self.request.model_dump_json().encode())
            self._read_change()
            outcome, reason = steps(self)
        except Exception as error:
            outcome, reason, failure = self._failure(error)
        finally:
            if not (self.resources.keep_state and outcome is Outcome.FAILED):
                remove_folder(self.folder)
            trim_cache(self.settings)
        self.recorder.event("finished", outcome=outcome.value, reason=reason)
        return self._result(outcome, reason, failure)

    def _failure(self, error: Exception) -> tuple[Outcome, str, StepFailure | None]:
        step = self.recorder.current_step or "proof"
        self.proposal = None
        if isinstance(error, LimitError):
            return Outcome.SKIPPED, str(error), None
        if isinstance(error, SetupError):
            failure = StepFailure(step=step, output=error.output, config_line=error.config_line)
            return Outcome.FAILED, str(error), failure
        if isinstance(error, ExplainedError):
            return Outcome.FAILED, str(error), StepFailure(step=step)
        self.recorder.event("crashed", traceback=traceback.format_exc())
        reason = (
            f"Testwright itself crashed in the step `{step}` ({type(error).__name__}: {error})."
        )
        return Outcome.FAILED, reason, StepFailure(step=step)

    def _result(self, outcome: Outcome, reason: str, failure: StepFailure | None) -> RunResult:
        warnings = list(self.warnings)
        for measured in self.benches:
            warnings += baseline_warnings(measured.baseline)
            warnings += unguarded_warnings(
                m for m in measured.baseline.unguarded if m not in self.caught
            )
            warnings += (notice(text) for text in measured.package.toolchain.notices)
        kinds = list(WarningKind)
        return RunResult(
            run_id=self.recorder.run_id,
            outcome=outcome,
            reason=reason,
            base=self.facts.get("base", ""),
            head=self.facts.get("head", ""),
            change_digest=self.facts.get("digest", ""),
            generator=self.generator,
            tests=tuple(self.tests),
            warnings=tuple(sorted(dict.fromkeys(warnings), key=lambda w: kinds.index(w.kind))),
            mutants=count_mutants([measured.baseline for measured in self.benches], self.caught),
            seconds=self.recorder.seconds,
            cost=self.cost(),
            checklist=tuple(self.checklist),
            failure=failure,
            proposal=self.proposal,
        )

    def progress(self, text: str) -> None:
        self.resources.checkpoint()
        self.recorder.event("progress", text=text)

    def _read_change(self) -> None:
        request = self.request
        with self.recorder.step("change"):
            self.progress("Reading the change")
            (self.folder / "scratch").mkdir(parents=True)
            history = History(request.repo)
            head = tree = history.commit(request.head or "HEAD")
            base = history.merge_base(request.base, head)
            trusted = history.commit(request.trusted or base)
            self.facts |= {"base": base, "head": head}
            self.recorder.note(commits={"base": base, "head": head, "trusted": trusted})
            committed = history.git("rev-parse", f"{head}^{{tree}}").decode().strip()
            if request.head is None:
                history, tree = history.with_working_tree(self.folder / "objects")
            files, skipped = read_changed_files(
                history,
                base,
                tree,
                is_source=is_source,
                max_files=self.settings.max_changed_files,
                max_file_bytes=self.settings.max_file_bytes,
            )
            self.change = Change(
                base=base,
                head=head,
                uncommitted=tree not in (head, committed),
                files=tuple(files),
                skipped=tuple(skipped),
            )
            tracked, absent = export(history, tree, self.folder / "tree", self.folder / "pristine")
            self.workspace = Workspace(
                tree=self.folder / "tree",
                scratch=self.folder / "scratch",
                tracked=tracked,
                absent=absent,
                repo=request.repo,
                trusted_commit=trusted,
                repository=request.repository,
                scope=request.scope,
            )
            self.scope = scope_of(self.change, self.workspace, self.config.skips_path)
            self.warnings += scope_notices(self.scope)
            self._note_sources()

    def _note_sources(self) -> None:
        sources = [file for changed in self.scope.packages for file in changed.sources]
        hashes = {file.path: hashlib.sha256(file.after or b"").hexdigest() for file in sources}
        self.recorder.note(
            uncommitted=self.change.uncommitted,
            sha256={"source": {**hashes}},
            seeds=[0, *(conditions.hash_seed for conditions in CONDITIONS)],
        )
        edits = repr([(file.path, file.edits) for file in sources])
        self.facts["digest"] = hashlib.sha256(edits.encode()).hexdigest()

    def nothing_to_do(self) -> Conclusion:
        """Why a change with no testable source gets no tests."""
        if self.scope.unsupported:
            names = ", ".join(self.scope.unsupported)
            return (
                Outcome.UNSUPPORTED,
                f"The change is in {names}, for which no tests can be written.",
            )
        if self.scope.excluded:
            return Outcome.SKIPPED, "Every changed source file is in `skip_paths`."
        if self.scope.skipped:
            return (
                Outcome.NOTHING_TO_TEST,
                "The only changed files that could hold code were skipped.",
            )
        if not self.change.files:
            return Outcome.NOTHING_TO_TEST, f"Nothing differs from `{self.request.base}`."
        return Outcome.NOTHING_TO_TEST, "The change alters no code that a test could run."

    def require_a_verdict(self) -> None:
        """When no test could be run at all, nothing was rejected: the run failed."""
        if self.tests and all(test.gate is Gate.COULD_NOT_RUN for test in self.tests):
            self.recorder.current_step = "gates"
            raise ExplainedError(f"No test could be judged. {self.tests[0].reason}")

    @cached_property
    def _sandbox(self) -> Sandbox:
        return _Checked(self.resources.sandbox, self.resources.checkpoint)

    def set_up(self, changed: ChangedPackage) -> InstalledPackage:
        with self.recorder.step("environment"):
            place = "" if changed.folder == "." else f" in {changed.folder}"
            self.progress(f"Preparing the {changed.language.name} test environment{place}")
            options = self.config.project_options(self.request.use_environment)
            cache = cache_folder(self.settings).resolve()
            tools = changed.language.set_up(
                Project(self.workspace, changed.sources, options, self._sandbox, cache)
            )
        known = self.recorder.meta.get("tools")
        self.recorder.note(
            tools={**(known if isinstance(known, dict) else {}), **tools.toolchain.versions}
        )
        return InstalledPackage(
            self.workspace, changed.language, tools, changed.sources, self.scope.base
        )

    def measure(
        self, package: InstalledPackage, *, without: Collection[str] = ()
    ) -> MeasuredPackage:
        number = len(self.benches)
        with self.recorder.step("baseline"):
            baseline = self.replay.baseline(number) if self.replay else None
            if baseline is None:
                self.progress("Running the existing tests, then against planted bugs")
                baseline = measure_baseline(package, without=without)
            self.recorder.keep(f"baseline-{number}.json", dump_baseline(baseline))
            self.progress(
                f"Existing tests: {len(baseline.green)} passing, "
                f"{len(baseline.unguarded)} of {len(baseline.mutants)} planted bugs missed"
            )
        self.benches.append(MeasuredPackage(package, baseline))
        return self.benches[-1]

    def judge(
        self, measured: MeasuredPackage, files: Sequence[TestFile], *, final: Collection[str] = ()
    ) -> Judgement:
        judgement = judge(measured, files, final=final)
        number = sum(name.startswith("report-") for name in self.recorder.artifacts)
        self.recorder.keep(f"report-{number}.json", dump_cases(judgement.cases))
        for verdict in judgement.verdicts:
            self.recorder.event(
                "verdict", test=verdict.id, gate=verdict.gate, reason=verdict.reason
            )
        return judgement
