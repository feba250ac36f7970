"""Globs and regular expressions that a repository wrote, matched in linear time."""

import re
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

_GLOB_PART = re.compile(r"\*\*/|\*\*|\[!?[^\]\[]+\]|\{[^{}]*,[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def search(pattern: str, text: str) -> bool | None:
    """None for a pattern that is malformed, or that needs backtracking."""
    validator = _compile(pattern)
    return validator.isinstance_python(text) if validator else None


def glob_matches(glob: str, path: str) -> bool:
    """As in .gitignore: a name without a slash matches at any depth, a folder all within it."""
    glob = glob.rstrip("/")
    prefix = "" if "/" in glob else "(?:.*/)?"
    body = _translate(glob.removeprefix("./").lstrip("/"))
    return bool(search(f"^{prefix}{body}(?:/.*)?$", path))


@lru_cache(maxsize=512)
def _compile(pattern: str) -> SchemaValidator | None:
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except SchemaError:
        return None


def _translate(glob: str) -> str:
    parts = []
    for part in _GLOB_PART.findall(glob):
        if len(part) == 1 or part in _WILDCARDS:
            parts.append(_WILDCARDS.get(part) or re.escape(part))
        elif part.startswith("["):
            parts.append(part.replace("[!", "[^"))
        else:
            parts.append(f"(?:{'|'.join(map(_translate, part[1:-1].split(',')))})")
    return "".join(parts)
