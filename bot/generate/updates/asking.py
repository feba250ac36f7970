"""The prompt about stale tests, and the reading of its reply."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bot.generate.prompt.excerpts import clipped, fenced
from bot.generate.providers.protocol import Prompt
from bot.generate.updates.intent import Intent, diff_of
from bot.values.updates import TestUpdate
from gates.contract.trials import file_of, name_of

_LONGEST_DESCRIPTION, _LONGEST_DIFF, _LONGEST_MESSAGE = 8_000, 60_000, 400
_MOST_MESSAGES = 20
_DIFF_CONTEXT = 12
_ELEMENT = re.compile(r"(?s)<(update|leave)\b([^>]*)>(.*?)</\1>")
_PAIR = re.compile(r"(?s)<old>(.*?)</old>\s*<new>(.*?)</new>")


@dataclass(frozen=True)
class Item:
    """A failing test, or the imports of a file that holds one."""

    id: str
    text: str
    failures: Sequence[str] = ()


@dataclass
class Reply:
    """By the items' ids."""

    updates: dict[str, TestUpdate] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)  # with the model's reason
    faults: dict[str, str] = field(default_factory=dict)  # updates that cannot be read


def is_usable(text: str) -> bool:
    return bool(_ELEMENT.search(text))


def prompt_for(
    intent: Intent, items: Sequence[Item], tried: Mapping[str, str], faults: Mapping[str, str]
) -> Prompt:
    """With `faults`, it asks again about those items alone. `tried` has the text last given."""
    diff = "\n".join(line for file in intent.files for line in diff_of(file, _DIFF_CONTEXT))
    context = [
        f"# Title\n{fenced(intent.title)}",
        f"# Description\n{fenced(clipped(intent.description, _LONGEST_DESCRIPTION) or '(none)')}",
        f"# Diff\n{fenced(clipped(diff, _LONGEST_DIFF))}",
        "# Tests that passed before it, and fail now",
    ]
    task = ["Update or leave each test."]
    if faults:
        task = [
            "These updates were refused. For each, give a new one, as an edit of the item's "
            "original text, or leave the test. The same rules hold: a further failure needs "
            "the pull request's words too. Your other updates stand, unless you give new ones."
        ]
    for number, item in enumerate(items, 1):
        context.append(f"## Item {number}: {name_of(item.id)} in {file_of(item.id)}")
        context.append(fenced(item.text))
        if said := [clipped(m, _LONGEST_MESSAGE) for m in dict.fromkeys(item.failures)]:
            context.append("It fails with:\n" + fenced("\n\n".join(said[:_MOST_MESSAGES])))
        if item.id in faults:
            task.append(f"## Item {number}\n{fenced(faults[item.id])}")
            task += [f"As you had edited it:\n{fenced(tried[item.id])}"] if item.id in tried else []
    system = Path(__file__).with_name("instructions.md").read_text(encoding="utf-8")
    return Prompt(system=system, context="\n\n".join(context), task="\n\n".join(task))


def read_reply(text: str, items: Sequence[Item]) -> Reply:
    reply, numbered = Reply(), {str(number): item for number, item in enumerate(items, 1)}
    for kind, attributes, body in _ELEMENT.findall(text):
        given = dict(re.findall(r"""(\w+)=["']?(\w+)""", attributes))
        if not (item := numbered.get(given.get("item", ""))):
            continue
        if kind == "leave":
            reply.left[item.id] = clipped(" ".join(body.split()), _LONGEST_MESSAGE)
            continue
        try:
            reply.updates[item.id] = _update(item, given.get("quoted_from", ""), body)
        except ValueError as error:
            reply.faults[item.id] = str(error)
    return reply


def _update(item: Item, source: str, body: str) -> TestUpdate:
    quote, text = re.search(r"(?s)<quote>(.*?)</quote>", body), item.text
    if not quote or source not in ("title", "description", "diff"):
        raise ValueError("It does not quote the title, the description or the diff.")
    for old, new in _PAIR.findall(body):
        if text.count(old) != 1:
            old, new = old.strip("\n"), new.strip("\n")
        if not old or text.count(old) != 1:
            raise ValueError(f"This text is not in the test exactly once: {clipped(old, 200)}")
        text = text.replace(old, new)
    return TestUpdate.model_validate(
        {
            "file": file_of(item.id),
            "name": name_of(item.id),
            "before": item.text,
            "after": text.rstrip("\n"),
            "justification": clipped(" ".join(quote[1].split()), 1_000).removesuffix(" […]"),
            "quoted_from": source,
        }
    )
