"""Reads the replies of the regression pass: probes, what they show, and fixes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import dedent

from pydantic import TypeAdapter, ValidationError

from bot.generate.answers.reply import among, tagged_blocks
from bot.generate.answers.schemas import Regression, first_problem
from bot.values.proposal import Candidate
from gates.findings.fixes import Edit

_MOST_FILES = 3
_EDIT = re.compile(
    r"<old>[ \t]*\n(.*?)^[ \t]*</old>\s*<new>[ \t]*\n?(.*?)[ \t]*</new>", re.S | re.M
)


@dataclass
class RegressionAnswer:
    probes: list[Candidate] = field(default_factory=list)
    regressions: list[Regression] | None = None
    fixes: dict[str, list[Edit]] = field(default_factory=dict)  # by what each is `for`
    dropped: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return self.regressions is None and not self.probes and not self.fixes


def parse_regressions(text: str, targets: Sequence[str]) -> RegressionAnswer:
    answer = RegressionAnswer()
    for block in tagged_blocks(text, ("probes", "findings", "fix")):
        subject = block.attributes.get("for", "")
        if block.body is None:
            answer.dropped.append(f"a `{block.tag}` block that is never closed")
        elif block.tag == "fix":
            path = block.attributes.get("path", "").removeprefix("./") or targets[0]
            answer.fixes.setdefault(subject, []).extend(_edits(path, block.body))
        elif block.tag == "findings":
            try:
                listed = TypeAdapter(list[Regression]).validate_json(block.body.strip() or "[]")
                answer.regressions = [*(answer.regressions or ()), *listed]
            except ValidationError as error:
                answer.dropped.append(
                    f"the findings do not fit their form ({first_problem(error)})"
                )
        elif block.body.strip() and len(answer.probes) < _MOST_FILES:
            source = dedent(block.body).strip("\n").rstrip() + "\n"
            answer.probes.append(Candidate(target=among(subject, targets), source=source))
    # Fixes alone would read as "nothing found".
    return RegressionAnswer(dropped=answer.dropped) if answer.dropped else answer


def _edits(path: str, body: str) -> Iterator[Edit]:
    for texts in _EDIT.findall(body):
        old, new = (tuple(text.removesuffix("\n").split("\n")) if text else () for text in texts)
        yield Edit(path, old, new)
