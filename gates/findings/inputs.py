"""Inputs for a probe that varies one: many that resemble its examples, then ever smaller ones."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest

from pydantic import JsonValue

from gates.contract.probes import MOST_INPUTS

_CHARACTERS = " \n-_.,/0Aé'\"\\%&=+:#<\t😀"
_NUMBERS = (0, 1, -1, 2, 9, 10, 99, 100, 255, 256, 999, 1000, 1023, 1024, 10**6, 2**31)


def resembling(examples: Sequence[JsonValue]) -> list[JsonValue]:
    return _few([*examples, *_in_turns(map(_variants, examples))])


def smaller(value: JsonValue) -> list[JsonValue]:
    """The boldest cuts come first."""
    return _few(each for each in _reduced(value) if size(each) < size(value))


def size(value: JsonValue) -> tuple[int, float]:
    number = abs(value) if isinstance(value, int | float) else 0
    return len(json.dumps(value)), number


def _few(values: Iterable[JsonValue]) -> list[JsonValue]:
    distinct = {json.dumps(value): value for value in islice(values, 10 * MOST_INPUTS)}
    return list(distinct.values())[:MOST_INPUTS]


def _in_turns(groups: Iterable[Iterable[JsonValue]]) -> Iterator[JsonValue]:
    return (each for turn in zip_longest(*groups) for each in turn if each is not None)


def _variants(value: JsonValue) -> Iterator[JsonValue]:
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int | float):
        yield from (value + 1, value - 1, -value, value * 2, value // 2, value * 1000, *_NUMBERS)
        yield from (value + 0.5, 0.1, 0.999) if isinstance(value, float) else ()
    elif isinstance(value, str):
        yield from ("", value.upper(), value.lower(), value * 2, value[:1], value[1:], value[:-1])
        places = (len(value), 0, len(value) // 2)
        yield from (value[:at] + each + value[at:] for each in _CHARACTERS for at in places)
        for at, each in enumerate(value):
            yield from (value[:at] + value[at + 1 :], value[:at] + each + value[at:])
    elif isinstance(value, list):
        yield from ([], value[:1], value[1:], value * 2, value[::-1])
        yield from _in_turns(_with_item(value, n, _variants(v)) for n, v in enumerate(value))
    elif isinstance(value, dict):
        yield from ({}, dict(reversed(value.items())), *_without_a_key(value))
        yield from _in_turns(_with_key(value, key, _variants(v)) for key, v in value.items())


def _reduced(value: JsonValue) -> Iterator[JsonValue]:
    if isinstance(value, str | list):
        width = len(value)
        while width:
            for at in range(0, len(value), max(1, width // 2)):
                yield value[:at] + value[at + width :]  # type: ignore[operator]
            width //= 2
    if isinstance(value, list):
        yield from _in_turns(_with_item(value, n, _reduced(v)) for n, v in enumerate(value))
    elif isinstance(value, dict):
        yield from _without_a_key(value)
        yield from _in_turns(_with_key(value, key, _reduced(v)) for key, v in value.items())
    elif isinstance(value, int | float) and not isinstance(value, bool):
        whole = int(value) if abs(value) < 2**63 else 0
        yield from (whole * step // 100 for step in range(101))


def _with_item(items: list[JsonValue], at: int, new: Iterable[JsonValue]) -> Iterator[JsonValue]:
    return ([*items[:at], each, *items[at + 1 :]] for each in new)


def _with_key(
    pairs: dict[str, JsonValue], key: str, new: Iterable[JsonValue]
) -> Iterator[JsonValue]:
    return ({**pairs, key: each} for each in new)


def _without_a_key(pairs: dict[str, JsonValue]) -> Iterator[JsonValue]:
    return ({key: value for key, value in pairs.items() if key != gone} for gone in pairs)
