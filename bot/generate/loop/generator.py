"""The model's loop: plan and write, then one round of repairs and survivors, then their repairs."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from bot.generate.answers.reply import Answer, parse_reply
from bot.generate.contract import Assignment, Generation
from bot.generate.loop.caller import Caller, CutOff
from bot.generate.loop.setup_advice import advise
from bot.generate.loop.state import LoopState
from bot.generate.prompt.codebase import Codebase
from bot.generate.prompt.prompts import Prompts
from bot.generate.prompt.ranking import rank
from bot.generate.prompt.tools import Toolbox
from bot.generate.providers.containment import unchanged
from bot.generate.providers.protocol import Prompt, Provider
from bot.values.request import Request, Resources
from bot.values.results import Cost, RunWarning, WarningKind
from gates.errors import DeadlineError, ExplainedError
from gates.repo.workspace import Workspace

_MOST_OF_A_KIND = 3  # findings in one run
_MOST_PIECES = 4

_Request = tuple[Prompt, Sequence[str]]  # a prompt, and the files that it is about


class ModelGenerator:
    can_advise = True

    def __init__(
        self, name: str, provider: Provider, request: Request, resources: Resources
    ) -> None:
        self.name = name
        self._resources = resources
        self._caller = Caller(provider, resources, reuses_replies=not request.is_asked_for)
        self._caller.budget.lower_to(request.config.max_dollars)
        self._has_answered = False
        self._shown = Counter[WarningKind]()

    @property
    def cost(self) -> Cost:
        return self._caller.cost

    def advise(
        self, workspace: Workspace, files: Mapping[str, str], attempts: Mapping[str, str]
    ) -> str:
        with _contained(self._caller, workspace):
            return advise(self._caller, files, attempts)

    def generate(self, assignment: Assignment) -> Generation:
        self._resources.recorder.note(model=self._resources.settings.model)
        loop = _Loop(assignment, self._caller)
        answered = loop.run()
        # With nothing from the model, "no tests" would look like "no tests needed".
        if not answered and not self._has_answered:
            raise loop.setbacks[0]
        self._has_answered = True
        generation = loop.progress.conclude()
        warnings = tuple(filter(self._has_room, generation.warnings))
        return replace(generation, warnings=warnings, setbacks=tuple(loop.setbacks))

    def _has_room(self, warning: RunWarning) -> bool:
        self._shown[warning.kind] += 1
        return warning.kind is WarningKind.NOTICE or self._shown[warning.kind] <= _MOST_OF_A_KIND


class _Loop:
    def __init__(self, assignment: Assignment, caller: Caller) -> None:
        self._assignment, self._caller = assignment, caller
        codebase = Codebase(assignment.package)
        self._toolbox = Toolbox(codebase)
        self._ranking = rank(assignment.package, assignment.baseline)
        self._prompts = Prompts(assignment, codebase, self._ranking)
        self.progress = LoopState(assignment, codebase, self._ranking, self._prompts)
        self.setbacks: list[ExplainedError] = []

    def run(self) -> bool:
        """Whether the model answered at all."""
        started = time.monotonic()
        answers = self._write()
        if not answers:
            return False
        seconds_to_answer = time.monotonic() - started
        self.progress.take(answers)
        for aims_at_survivors in (True, False):
            prompt = self.progress.next_prompt(aims_at_survivors=aims_at_survivors)
            if prompt and self._assignment.until.seconds_left <= seconds_to_answer / 2:
                self.setbacks.append(DeadlineError("There was no time to ask the model again."))
                break
            answers = self._ask([(prompt, self._ranking.paths)]) if prompt else []
            if not answers:
                break
            self.progress.take(answers)
        return True

    def _write(self) -> list[Answer]:
        groups, plan = self._ranking.groups, None
        if len(groups) > 1:
            planned = self._ask([(self._prompts.plan(), self._ranking.paths)])
            if not planned:
                return []
            self.progress.take(planned)
            plan = planned[0].plan
        requests = [(self._prompts.write(paths, plan), paths) for paths in groups]
        return self._ask(requests, can_split=True)

    def _ask(
        self, requests: Sequence[_Request], *, can_split: bool = False, is_last_try: bool = False
    ) -> list[Answer]:
        """The requests run side by side."""
        with _contained(self._caller, self._assignment.package.workspace):
            outcomes = self._caller.ask(
                [prompt for prompt, _ in requests],
                self._toolbox,
                until=self._assignment.until,
                is_usable=lambda text: not self._parse(text, ()).is_empty,
            )
        answers, again = [], list[_Request]()
        for (prompt, paths), outcome in zip(requests, outcomes, strict=True):
            if isinstance(outcome, CutOff) and not is_last_try:
                again += self._shorter(prompt, paths, can_split=can_split)
            elif isinstance(outcome, ExplainedError):
                self.setbacks.append(outcome)
            elif not (answer := self._parse(outcome, paths)).is_empty:
                answers.append(answer)
            elif not is_last_try:
                again.append((Prompts.corrected(prompt, answer.dropped), paths))
            else:
                self.setbacks.append(_unusable(outcome, answer))
        return answers + (self._ask(again, is_last_try=True) if again else [])

    def _parse(self, text: str, paths: Sequence[str]) -> Answer:
        return parse_reply(text, list(dict.fromkeys([*paths, *self._ranking.paths])))

    def _shorter(self, prompt: Prompt, paths: Sequence[str], *, can_split: bool) -> list[_Request]:
        if not can_split or len(paths) == 1:
            return [(Prompts.shortened(prompt), paths)]
        shares = [paths[n::_MOST_PIECES] for n in range(min(_MOST_PIECES, len(paths)))]
        return [(Prompts.shortened(self._prompts.write(share)), share) for share in shares]


def _contained(caller: Caller, workspace: Workspace) -> AbstractContextManager[None]:
    return unchanged(workspace) if caller.provider.needs_containing else nullcontext()


def _unusable(text: str, answer: Answer) -> ExplainedError:
    said = answer.dropped[0] if answer.dropped else f"“{' '.join(text.split())[:200]}”"
    return ExplainedError(
        f"The model twice replied with neither a plan nor tests, only {said}. "
        "Give it some guidance.",
        operator_advice="Or try another TESTWRIGHT_MODEL.",
    )
