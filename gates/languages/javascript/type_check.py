"""Finding the TypeScript settings that really cover a test file."""

import json
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress

from gates.languages.javascript.environment import Environment
from gates.languages.javascript.manifest import inside, upwards

_MOST_TRIED = 10
_ONLY_CHECK = ("--noEmit", "--emitDeclarationOnly", "false")


def type_check_of(environment: Environment, tsc: str, path: str) -> Sequence[str] | None:
    """The arguments for `tsc`, run at the repository's root. None if no settings cover the file."""
    tracked = environment.project.workspace.tracked
    waiting = [
        config
        for folder in upwards(posixpath.dirname(path))
        for config in sorted(tracked, key=lambda p: not re.search(r"\.(test|spec)\.json$", p))
        if (posixpath.dirname(config) or ".") == folder
        if re.fullmatch(r"tsconfig(\.(test|spec))?\.json", posixpath.basename(config))
    ]
    for number, config in enumerate(waiting):
        if number == _MOST_TRIED:
            break
        files, references = _read(environment, tsc, config, path)
        if path in files:
            # Referenced projects must be built first. What that writes is thrown away.
            return ("--build", config) if references else ("--project", config, *_ONLY_CHECK)
        waiting += [other for other in references if other in tracked and other not in waiting]
    return None


def _read(
    environment: Environment, tsc: str, config: str, path: str
) -> tuple[list[str], list[str]]:
    argv = ["node", tsc, "--project", config, "--showConfig"]
    done = environment.run(argv, cwd=".", overlay={path: b""})
    folder = posixpath.dirname(config)
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        shown = json.loads(done.stdout)
        places = [inside(folder, each["path"]) for each in shown.get("references", ())]
        references = [p if p.endswith(".json") else inside(p, "tsconfig.json") for p in places]
        checks_it = shown.get("compilerOptions", {}).get("checkJs") or re.search(r"tsx?$", path)
        return [inside(folder, file) for file in shown.get("files", ()) if checks_it], references
    return [], []
