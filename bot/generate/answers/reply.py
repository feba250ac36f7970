"""The one parser of replies, whichever provider they came through."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import dedent
from typing import Any

from pydantic import ValidationError

from bot.generate.answers.schemas import RowLine, TestPlan, first_problem
from bot.values.proposal import Candidate
from gates.contract.rows import Row

_MOST_FILES = 12
_MOST_ROWS = 200
_REASONING = re.compile(r"^\s*<(think|thinking|reasoning)>.*?</\1>", re.DOTALL)
_OPENING = r"""(?m)^[ \t]*<({})((?:\s+\w+=(?:"[^"]*"|'[^']*'))*)\s*>"""
_ATTRIBUTE = re.compile(r"""(\w+)=(?:"([^"]*)"|'([^']*)')""")
_FENCE = re.compile(r"^(`{3,}|~{3,})[ \t]*([\w+-]*).*$")
_NOT_TESTS = ("bash", "sh", "shell", "console", "text", "diff", "toml", "yaml")
_NON_FINITE = {"NaN": "nan", "Infinity": "inf", "-Infinity": "-inf"}
_JSON = json.JSONDecoder(parse_constant=lambda name: {"$float": _NON_FINITE[name]})


@dataclass
class Answer:
    plan: TestPlan | None = None
    candidates: list[Candidate] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # each with its reason

    @property
    def is_empty(self) -> bool:
        return self.plan is None and not self.candidates and not self.rows


@dataclass(frozen=True)
class Block:
    tag: str
    body: str | None  # None if it is never closed
    attributes: dict[str, str] = field(default_factory=dict)


def parse_reply(text: str, targets: Sequence[str]) -> Answer:
    """`targets` are the source files that tests may be about, the likeliest first."""
    answer = Answer()
    for block in _blocks_in(text):
        target = among(block.attributes.get("for", ""), targets)
        if block.body is None:
            answer.dropped.append(f"a `{block.tag}` block that is never closed")
        elif block.tag == "plan":
            answer.plan = _plan(block.body, answer.dropped) or answer.plan
        elif block.tag == "cases":
            answer.rows += _rows(block.body, block.attributes, target, answer.dropped)
        elif block.body.strip():
            source = dedent(block.body).strip("\n").rstrip() + "\n"
            answer.candidates.append(Candidate(target=target, source=source))
    if len(answer.candidates) > _MOST_FILES or len(answer.rows) > _MOST_ROWS:
        answer.dropped.append(f"all but {_MOST_FILES} test files and {_MOST_ROWS} cases")
        del answer.candidates[_MOST_FILES:], answer.rows[_MOST_ROWS:]
    return answer


def among(named: str, targets: Sequence[str]) -> str:
    """A model never chooses a path: it can only pick among the changed files."""
    named = named.removeprefix("./")
    if named in targets:
        return named
    return next((path for path in targets if path.endswith(f"/{named}")), targets[0])


def tagged_blocks(text: str, tags: Sequence[str]) -> list[Block]:
    return _split(text, tags)[0]


def _split(text: str, tags: Sequence[str]) -> tuple[list[Block], str]:
    """The blocks, and the text outside them."""
    text = _REASONING.sub("", text.replace("\r\n", "\n"))
    blocks, outside, position = [], [], 0
    while opening := re.compile(_OPENING.format("|".join(tags))).search(text, position):
        tag = opening[1]
        outside.append(text[position : opening.start()])
        attributes = {
            key: double or single for key, double, single in _ATTRIBUTE.findall(opening[2])
        }
        # Code may hold the closing tag in a string, but hardly at the end of a line.
        closing = re.compile(rf"</{tag}>[ \t]*$", re.M).search(text, opening.end())
        body = _unfenced(text[opening.end() : closing.start()]) if closing else None
        blocks.append(Block(tag, body, attributes))
        position = closing.end() if closing else opening.end()
    return blocks, "\n".join([*outside, text[position:]])


def _blocks_in(text: str) -> list[Block]:
    blocks, rest = _split(text, ("plan", "tests", "cases"))
    if any(block.tag != "plan" for block in blocks):
        return blocks
    fenced = [
        block
        for block in _fenced_blocks(rest)
        if not blocks or (block.tag == "tests" and (block.body or "").strip())
    ]
    if not blocks and not fenced and _first_object(rest).keys() & TestPlan.model_fields.keys():
        return [Block("plan", rest)]
    return blocks + fenced


def _unfenced(body: str) -> str:
    lines = body.strip("\n").rstrip().split("\n")
    if len(lines) > 1 and _FENCE.match(lines[0].strip()) and _FENCE.match(lines[-1].strip()):
        return "\n".join(lines[1:-1])
    return body


def _fenced_blocks(text: str) -> Iterator[Block]:
    """For a reply that uses Markdown's fences in place of the tags."""
    marker, language, body = "", "", list[str]()
    for line in text.split("\n"):
        fence = _FENCE.match(line)
        if not marker:
            if fence:
                marker, language, body = fence[1], fence[2].lower(), []
        elif line.rstrip().startswith(marker) and not line.strip(marker[0] + " \t"):
            if _inside_string("\n".join(body)):
                body.append(line)
                continue
            if language not in _NOT_TESTS:
                is_json = language == "json" or "".join(body).lstrip().startswith("{")
                yield Block("plan" if is_json else "tests", "\n".join(body))
            marker = ""
        else:
            body.append(line)
    if marker and "".join(body).strip():
        yield Block("tests", None)


def _inside_string(code: str) -> bool:
    return any(code.count(quotes) % 2 for quotes in ('"""', "'''"))


def _first_object(text: str) -> dict[str, Any]:
    try:
        found: dict[str, Any] = _JSON.raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return {}
    return found


def _plan(body: str, dropped: list[str]) -> TestPlan | None:
    try:
        data = _JSON.raw_decode(body, max(body.find("{"), 0))[0]
    except (ValueError, RecursionError) as error:
        dropped.append(f"the plan, which is not JSON ({error})")
        return None
    if not isinstance(data, dict):
        dropped.append("the plan, which is not a JSON object")
        return None
    valid: dict[str, list[object]] = {}
    for key, items in data.items():
        if key not in TestPlan.model_fields or not isinstance(items, list | None):
            dropped.append(f"`{key}` in the plan, which is not one of its lists")
            continue
        for number, item in enumerate(items or (), 1):
            try:
                TestPlan.model_validate({key: [item]})
                valid.setdefault(key, []).append(item)
            except ValidationError as error:
                problem = first_problem(error).replace(f"{key}.0.", "").replace(f"`{key}.0`: ", "")
                dropped.append(f"item {number} of `{key}` in the plan ({problem})")
    return TestPlan.model_validate(valid)


def _rows(body: str, attributes: dict[str, str], path: str, dropped: list[str]) -> Iterator[Row]:
    target = attributes.get("target", "").strip()
    behaviour = (attributes.get("behaviour") or attributes.get("behavior", "")).strip()
    if not target or not behaviour:
        dropped.append("a `cases` block without its `target` and `behaviour`")
        return
    for number, row in enumerate(_json_values(body), 1):
        which = f"case {number} for `{target}`"
        if isinstance(row, Exception):
            dropped.append(f"{which}, which is not JSON ({getattr(row, 'msg', 'too deep')})")
            continue
        try:
            yield RowLine.model_validate(row).as_row(behaviour, path, target)
        except ValidationError as error:
            dropped.append(f"{which}, which does not fit the schema ({first_problem(error)})")


def _json_values(body: str) -> Iterator[object]:
    """Objects in a row or in an array. One that is broken costs only its own line."""
    position = 0
    while start := re.compile(r"[^\s,\[\]]").search(body, position):
        try:
            row, position = _JSON.raw_decode(body, start.start())
            yield row
        except (ValueError, RecursionError) as error:
            yield error
            position = (body + "\n").index("\n", start.start())
