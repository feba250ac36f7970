"""The model's loop: plan and write, then one round of repairs and survivors, then their repairs.

The regression pass runs beside it, and the findings of both then get their fixes.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.generate.answers.reply import Answer, parse_reply
from bot.generate.contract import Assignment, Generation
from bot.generate.loop.caller import Caller, CutOff, contained
from bot.generate.loop.fixing import Fixer
from bot.generate.loop.regressions import RegressionPass, Suspicion
from bot.generate.loop.setup_advice import advise
from bot.generate.loop.state import LoopState
from bot.generate.prompt.codebase import Codebase
from bot.generate.prompt.prompts import Prompts
from bot.generate.prompt.ranking import rank
from bot.generate.prompt.regression_prompts import RegressionPrompts
from bot.generate.prompt.tools import Toolbox
from bot.generate.providers.protocol import Prompt, Provider
from bot.values.request import Request, Resources
from bot.values.results import Cost
from gates.errors import DeadlineError, ExplainedError
from gates.repo.workspace import Workspace
from gates.sandbox.threads import command_threads

_MOST_PIECES = 4

_Request = tuple[Prompt, Sequence[str]]  # a prompt, and the files that it is about


class ModelGenerator:
    can_advise = True

    def __init__(
        self, name: str, provider: Provider, request: Request, resources: Resources
    ) -> None:
        self.name = name
        self._resources = resources
        self.caller = Caller(provider, resources, reuses_replies=not request.is_asked_for)
        self.caller.budget.lower_to(request.config.max_dollars)
        self._has_answered = False

    @property
    def cost(self) -> Cost:
        return self.caller.cost

    def advise(
        self, workspace: Workspace, files: Mapping[str, str], attempts: Mapping[str, str]
    ) -> str:
        with contained(self.caller, workspace):
            return advise(self.caller, files, attempts)

    def generate(self, assignment: Assignment) -> Generation:
        recorder = self._resources.recorder
        recorder.note(model=self._resources.settings.model)
        loop, beside = _Loop(assignment, self.caller), self.caller.beside()
        prompts = RegressionPrompts(assignment, loop.prompts)
        regressions = RegressionPass(assignment, beside, prompts, loop.toolbox, recorder)
        answered, suspicions = self._side_by_side(loop, regressions)
        # With nothing from the model, "no tests" would look like "no tests needed".
        if not (answered or suspicions or self._has_answered):
            raise loop.setbacks[0]
        self._has_answered = True
        generation, from_tests = loop.progress.conclude()
        self.caller.keep_pace_with(beside)
        standing = Fixer(assignment, regressions).settle([*suspicions, *from_tests])
        self.caller.keep_pace_with(beside)
        return replace(
            generation,
            warnings=(*(each.suspicion.warning for each in standing), *generation.warnings),
            fixes={each.suspicion.warning.fingerprint: each.best for each in standing if each.best},
            setbacks=(*loop.setbacks, *regressions.setbacks),
        )

    def _side_by_side(
        self, loop: "_Loop", regressions: RegressionPass
    ) -> tuple[bool, list[Suspicion]]:
        if not self._resources.sandbox.isolates:  # Two runs of a suite would compete for its ports.
            return loop.run(), regressions.run()
        with command_threads(1) as beside:
            looking = beside.submit(regressions.run)
            return loop.run(), looking.result()


class _Loop:
    def __init__(self, assignment: Assignment, caller: Caller) -> None:
        self._assignment, self._caller = assignment, caller
        codebase = Codebase(assignment.package)
        self.toolbox = Toolbox(codebase)
        self._ranking = rank(assignment.package, assignment.baseline)
        self.prompts = Prompts(assignment, codebase, self._ranking)
        self.progress = LoopState(assignment, codebase, self._ranking, self.prompts)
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
            planned = self._ask([(self.prompts.plan(), self._ranking.paths)])
            if not planned:
                return []
            self.progress.take(planned)
            plan = planned[0].plan
        requests = [(self.prompts.write(paths, plan), paths) for paths in groups]
        return self._ask(requests, can_split=True)

    def _ask(
        self, requests: Sequence[_Request], *, can_split: bool = False, is_last_try: bool = False
    ) -> list[Answer]:
        """The requests run side by side."""
        with contained(self._caller, self._assignment.package.workspace):
            outcomes = self._caller.ask(
                [prompt for prompt, _ in requests],
                self.toolbox,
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
        return [(Prompts.shortened(self.prompts.write(share)), share) for share in shares]


def _unusable(text: str, answer: Answer) -> ExplainedError:
    said = answer.dropped[0] if answer.dropped else f"“{' '.join(text.split())[:200]}”"
    return ExplainedError(
        f"The model twice replied with neither a plan nor tests, only {said}. "
        "Give it some guidance.",
        operator_advice="Or try another TESTWRIGHT_MODEL.",
    )
