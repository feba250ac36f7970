"""Whether a change edits the settings that decide which tests a runner picks."""

import json
import posixpath
import re
import tomllib

from gates.existing.parts import text_of
from gates.repo.change import ChangedFile

_PYTHON_FILE = re.compile(r"\.?pytest\.(ini|toml)")
_JAVASCRIPT_FILE = re.compile(r"\.mocharc\..*|(jest|vitest|vite)\.(config|workspace)\..*")
_STARTS_TESTS = re.compile(r"^\.github/workflows/|(^|/)(\.gitlab-ci\.yml|tox\.ini|Makefile)$")
_PYTEST_SECTION = re.compile(r"(?ms)^\[(?:tool:)?pytest\].*?(?=^\[|\Z)")


def edited_runners(file: ChangedFile) -> set[str]:
    """The names of the languages whose runner this edit may steer."""
    old = _settings(file.old_path or file.path, file.before)
    return {language for language, _ in old ^ _settings(file.path, file.after)}


def _settings(path: str, content: bytes | None) -> set[tuple[str, str]]:
    name, text = posixpath.basename(path), text_of(content)
    python: list[object] = []
    javascript: list[object] = []
    if _PYTHON_FILE.fullmatch(name):
        python.append(text)
    elif _JAVASCRIPT_FILE.fullmatch(name):
        javascript.append(text)
    elif name in ("setup.cfg", "tox.ini"):
        python += map(str.strip, _PYTEST_SECTION.findall(text))
    try:
        if name == "pyproject.toml":
            python.append(tomllib.loads(text).get("tool", {}).get("pytest"))
        elif name == "package.json":
            data = json.loads(text)
            javascript += [data.get("jest"), data.get("mocha")]
            javascript += (
                s for s in data.get("scripts", {}).items() if re.search("test|unit", s[0])
            )
    except (ValueError, AttributeError):
        return set()  # The install reports a file that cannot be read.
    if _STARTS_TESTS.search(path):
        python += re.findall(r"(?m)^(?!.*install).*(\bpytest -.*)", text)
    found = (("Python", python), ("JavaScript", javascript))
    return {(language, repr(part)) for language, parts in found for part in parts if part}
