"""One run as one Markdown document: what happened, why, and how to make it happen again."""

import json
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime

from pydantic import JsonValue

from bot.operate.examples import REPOSITORY_NAME
from bot.pipeline.recorded import STEPS
from bot.report.markdown import block, bullets, clip, code, paragraphs, plural, prose, table, text
from bot.runs.record import RunRecord
from bot.values.recorder import Event
from bot.values.request import Request
from bot.values.results import RunResult, RunWarning, TestEntry

_EVENTS_SHOWN = 200
_EVENT_CHARACTERS = 200
_TOLD_ELSEWHERE = ("step_started", "verdict")


def render_explain(record: RunRecord, reference: str = "") -> str:
    """`reference` is how the reader named the run, if not by its id."""
    result = record.result
    document = paragraphs(
        f"# Run {code(record.run_id)}: {result.outcome.replace('_', ' ')}",
        prose(result.reason),
        _facts(record),
        _course(record),
        _section("Cost", _cost(result)),
        _section("To reproduce it", _reproduction(record, reference or record.run_id)),
    )
    return f"{document}\n"


def render_replay(recorded: RunRecord, again: RunRecord, step: str) -> str:
    """What a replay found, beside what the recorded run had."""
    then, now = recorded.result, again.result
    facts = [
        f"Recorded: {_ending(then)}",
        f"Now: {_ending(now)}",
        *_differences(then, now),
        *([f"Kept folder: {code(str(kept))}"] if (kept := again.meta.get("kept_state")) else []),
    ]
    heading = f"# Replay of {code(step)} from run {code(recorded.run_id)}"
    return paragraphs(heading, bullets(facts), _course(again)) + "\n"


def _course(record: RunRecord) -> str:
    """What went wrong, what happened when, and what became of each test."""
    result = record.result
    return paragraphs(
        _failure(record),
        _section("Timeline", _timeline(record)),
        _section("Candidates", _candidates(result)),
        _section("Warnings", bullets(map(_warning, result.warnings))),
    )


def _section(heading: str, body: str) -> str:
    return body and f"## {heading}\n\n{body}"


def _facts(record: RunRecord) -> str:
    result, meta, request = record.result, record.meta, record.request
    pull = str(record.table("pull").get("url", ""))
    facts = {
        "Pull request": code(pull),
        "Repository": code(request.repository.removeprefix("local:"))
        if request and not pull
        else "",
        "Title": text(request.title) if request else "",
        "Commits": f"{code(result.base[:12])} to {code(result.head[:12])}" if result.head else "",
        "Generator": text(" ".join(str(w) for w in (result.generator, meta.get("model")) if w)),
        "Tools": text(_pairs(record.table("tools"), " ")),
        "Kept folder": code(str(meta["kept_state"])) if meta.get("kept_state") else "",
    }
    return bullets(f"{name}: {value}" for name, value in facts.items() if value)


def _failure(record: RunRecord) -> str:
    failure = record.result.failure
    if failure is None:
        return ""
    outputs = [failure.output, *(str(event.get("traceback") or "") for event in record.events)]
    parts = [block(output.strip()) for output in dict.fromkeys(outputs) if output.strip()]
    if failure.config_line:
        parts += ["This line in `.testwright.toml` may fix it:", block(failure.config_line, "toml")]
    heading = f"The step that failed: {text(failure.step)}"
    return _section(heading, paragraphs(*parts) or "It left no output beside the reason above.")


def _timeline(record: RunRecord) -> str:
    if not record.events:
        return ""
    began = _time(record.events[0])
    rows = [
        [f"{_time(event) - began:.1f}", text(str(event.get("step") or "")), _happening(event)]
        for event in record.events
        if event.get("event") not in _TOLD_ELSEWHERE
    ]
    if (extra := len(rows) - _EVENTS_SHOWN) > 0:
        half = _EVENTS_SHOWN // 2
        rows[half:-half] = [["…", "", f"{plural(extra, 'event')} left out"]]
    started = f"Started {datetime.fromtimestamp(began, UTC):%Y-%m-%d %H:%M:%S} UTC."
    return f"{started}\n\n{table(['Second', 'Step', 'What happened'], rows)}"


def _time(event: Event) -> float:
    time = event.get("time")
    return time if isinstance(time, int | float) else 0


def _happening(event: Event) -> str:
    name = str(event.get("event"))
    if name == "step_finished":
        return text(f"done in {event.get('seconds')} s")
    if name == "progress":
        return prose(clip(str(event.get("text")), _EVENT_CHARACTERS))
    if name == "finished":
        return text(f"the run ended: {event.get('outcome')}".replace("_", " "))
    left_out = ("time", "event", "step", "traceback", "prompt")
    fields = {key: value for key, value in event.items() if value and key not in left_out}
    words = f"{name.replace('_', ' ')}: {_pairs(fields, '=')}".removesuffix(": ")
    return text(clip(words, _EVENT_CHARACTERS))


def _pairs(values: Mapping[str, JsonValue], joint: str) -> str:
    return ", ".join(
        f"{key}{joint}{value if isinstance(value, str) else json.dumps(value)}"
        for key, value in values.items()
    )


def _candidates(result: RunResult) -> str:
    bugs = result.mutants
    rows = [
        [code(f"{test.file}::{test.name}" if test.name else test.file), _fate(test), _why(test)]
        for test in result.tests
    ]
    parts = [table(["Test", "Fate", "Why"], rows) if rows else "No test reached the gates."]
    if bugs.planted:
        parts.append(
            f"Planted bugs: {bugs.planted}. The existing tests miss {bugs.missed_by_suite}, of "
            f"which the new ones catch {bugs.caught}. Timed out: {bugs.timed_out}, "
            f"broken: {bugs.broken}, not run: {bugs.not_run}."
        )
    return paragraphs(*parts)


def _fate(test: TestEntry) -> str:
    if test.accepted:
        return "offered" if test.offered else "accepted"
    rejection = f"rejected by {test.gate}" if test.gate else "withheld"
    return f"{rejection} ({test.diagnosis})".replace("_", " ") if test.diagnosis else rejection


def _why(test: TestEntry) -> str:
    evidence = [test.reason] if test.reason else []
    if test.accepted and test.on_base:
        evidence.append(f"on the base: {test.on_base}")
    if test.accepted and test.catches:
        evidence.append(f"catches {plural(len(test.catches), 'planted bug')}")
    return prose("; ".join(evidence))


def _warning(warning: RunWarning) -> str:
    place = ":".join(str(part) for part in (warning.path, warning.line) if part)
    where = f" ({code(place)})" if place else ""
    return f"{warning.kind.replace('_', ' ')}: {prose(warning.text)}{where}"


def _cost(result: RunResult) -> str:
    cost = result.cost
    steps = ", ".join(f"{text(step)} {seconds:.1f}" for step, seconds in result.seconds.items())
    time = f"- Time: {sum(result.seconds.values()):.1f} s" + (f" ({steps})" if steps else "")
    if not cost.calls:
        return f"{time}\n- Model: no calls"
    dollars = "price unknown" if cost.dollars is None else f"${cost.dollars:.4f}"
    return (
        f"{time}\n- Model: {plural(cost.calls, 'call')}, {dollars}\n"
        f"- Tokens: {cost.input_tokens:,} in, {cost.output_tokens:,} out, "
        f"{cost.cache_read_tokens:,} read from the cache, {cost.cache_write_tokens:,} written to it"
    )


def _reproduction(record: RunRecord, reference: str) -> str:
    result, request = record.result, record.request
    if request is None:
        return "The run ended before it had a change to work on, so there is nothing to run again."
    step = result.failure.step if result.failure else ""
    if step not in STEPS:
        step = "gates" if "candidates-0.json" in record.artifacts else "baseline"
    return paragraphs(
        "One step, from the recorded inputs, with no model call:",
        block(shlex.join(["testwright", "replay", reference, "--step", step]), "sh"),
        *_whole_run(record, request),
    )


def _whole_run(record: RunRecord, request: Request) -> tuple[str, str]:
    result, command = record.result, record.meta.get("command")
    if isinstance(command, list):
        steps = [["cd", str(record.meta.get("folder", "."))], list(map(str, command))]
        lead = "The whole run, as it was started:"
    elif request.repository == REPOSITORY_NAME:
        steps, lead = [["testwright", "selftest", "--tier", "local"]], "The whole run:"
    else:
        head, generator = (
            result.head or request.head or "HEAD",
            result.generator or request.generator,
        )
        run = ["testwright", "run", "--base", result.base or request.base, "--generator", generator]
        steps = [["git", "fetch", "origin", head], ["git", "checkout", head], run]
        lead = "The whole run, in a clone of the repository:"
    return lead, block(" &&\n".join(map(shlex.join, steps)), "sh")


def _ending(result: RunResult) -> str:
    where = f"failed in {code(result.failure.step)}. " if result.failure else ""
    return where + prose(result.reason)


def _differences(then: RunResult, now: RunResult) -> list[str]:
    before = {test.name: test for test in then.tests}
    lines = [
        f"{code(test.name or test.file)} was {_fate(old)}, and is now {_fate(test)}."
        for test in now.tests
        if (old := before.get(test.name)) and (old.accepted, old.gate) != (test.accepted, test.gate)
    ]
    if then.proposal and now.proposal:
        same = then.proposal.patch == now.proposal.patch
        lines.append("The tests are the same, byte for byte." if same else "The tests differ.")
    return lines
