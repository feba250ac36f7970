"""What a replay found, beside what the recorded run had."""

from bot.operate.explain import fate, render_course
from bot.report.markdown import bullets, code, paragraphs, prose
from bot.runs.record import RunRecord
from bot.values.results import RunResult


def render_replay(recorded: RunRecord, again: RunRecord, step: str) -> str:
    then, now = recorded.result, again.result
    facts = [
        f"Recorded: {_ending(then)}",
        f"Now: {_ending(now)}",
        *_differences(then, now),
        *([f"Kept folder: {code(str(kept))}"] if (kept := again.meta.get("kept_state")) else []),
    ]
    heading = f"# Replay of {code(step)} from run {code(recorded.run_id)}"
    return paragraphs(heading, bullets(facts), render_course(again)) + "\n"


def _ending(result: RunResult) -> str:
    where = f"failed in {code(result.failure.step)}. " if result.failure else ""
    return where + prose(result.reason)


def _differences(then: RunResult, now: RunResult) -> list[str]:
    before = {test.name: test for test in then.tests}
    lines = [
        f"{code(test.name or test.file)} was {fate(old)}, and is now {fate(test)}."
        for test in now.tests
        if (old := before.get(test.name)) and (old.accepted, old.gate) != (test.accepted, test.gate)
    ]
    if then.proposal and now.proposal:
        same = then.proposal.patch == now.proposal.patch
        lines.append("The tests are the same, byte for byte." if same else "The tests differ.")
    return lines
