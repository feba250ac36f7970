"""The simple commands of a step, with those of the scripts and make targets that it calls."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gates.ci.documents import read_text
from gates.ci.job import Step, substituted
from gates.repo.workspace import Workspace
from gates.sandbox.command import TREE

# Each runs the rest of its line in the project's environment, after the word `run`.
ENVIRONMENT_MANAGERS = ("uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pixi")
VALUED_OPTIONS = (
    *("--with", "--python", "-p", "--group", "--extra", "--package", "--project", "--directory"),
    *(
        "--env-file",
        "--resolution",
        "--source",
        "--rcfile",
        "--omit",
        "--include",
        "-u",
        "-W",
        "-X",
    ),
)
_PREFIXES = ("sudo", "env", "time", "exec", "xvfb-run", "then", "do", "else")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_DEEPEST = 4


@dataclass(frozen=True)
class SimpleCommand:
    words: tuple[str, ...]  # without what only wraps it; a Python script or module comes first
    folder: str
    variables: Mapping[str, str]
    line: int  # of the step's own script, counted from 0

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[1 if self.words[0] == "-m" else 0])


def lines_of(script: str) -> list[str]:
    return re.sub(r"\\\r?\n", " ", script).splitlines()


def commands_of(workspace: Workspace, step: Step, depth: int = _DEEPEST) -> Iterator[SimpleCommand]:
    folder, exported = _within(".", step.folder), dict(step.variables)
    for number, line in enumerate(lines_of(step.script)):
        for written in _split(line):
            words = [substituted(word, exported) for word in written]
            words, own = _unwrapped(words[1:] if words[0] == "export" else words)
            if not words:
                exported |= own
            elif words[0] == "cd" and len(words) == 2:
                folder = _within(folder, words[1])
            elif depth and (inner := _called(workspace, words, folder, exported | own)):
                for command in commands_of(workspace, inner, depth - 1):
                    yield SimpleCommand(command.words, command.folder, command.variables, number)
            else:
                yield SimpleCommand(tuple(words), folder, exported | own, number)


def _within(folder: str, path: str) -> str:
    """A place that only the shell could work out is taken to be the same folder."""
    path = re.sub(r"^\$\{?(GITHUB_WORKSPACE|CI_PROJECT_DIR)\}?", TREE, path)
    whole = "." + path.removeprefix(TREE) if path.startswith(TREE) else f"{folder}/{path}"
    whole = posixpath.normpath(whole)
    return folder if "$" in path or path.startswith("/") or whole.startswith("..") else whole


def _split(line: str) -> list[list[str]]:
    line = re.sub(r"(?:`|\$\()(?:which|command -v) ([\w.-]+)[`)]", r"\1", line)
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and set(word) <= set(";&|"):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        return []
    return list(filter(None, commands))


def _unwrapped(words: list[str]) -> tuple[list[str], dict[str, str]]:
    variables: dict[str, str] = {}
    while words:
        name = posixpath.basename(words[0])
        if assignment := _ASSIGNMENT.fullmatch(words[0]):
            variables |= {} if re.search("[$`]", assignment[2]) else {assignment[1]: assignment[2]}
            words = words[1:]
        elif name in _PREFIXES or re.fullmatch(r"python[\d.]*|\$[({]?PYTHON\w*[)}]?", name):
            words = _after_options(words[1:])
        elif name in (*ENVIRONMENT_MANAGERS, "coverage") and words[1:2] == ["run"]:
            words = _after_options(words[2:])
        elif words[:3] == ["-m", "coverage", "run"]:
            words = words[1:]
        else:
            break
    return ([] if words == ["-m"] else words), variables


def _after_options(words: list[str]) -> list[str]:
    while words and words[0].startswith("-") and words[0] not in ("-m", "-c"):
        # For coverage, `-p` takes no value, and for uv it takes a version.
        valued = words[0] in VALUED_OPTIONS and (words[0] != "-p" or "".join(words[1:2])[:1] == "3")
        words = words[2 if valued and words[1:2] != ["-m"] else 1 :]
    return words


def _called(
    workspace: Workspace, words: list[str], folder: str, variables: Mapping[str, str]
) -> Step | None:
    if words[0] == "make":
        makefile = read_text(workspace, _within(folder, "Makefile"))
        targets = [word for word in words[1:] if word[:1] != "-" and "=" not in word]
        return Step(_recipes(makefile, targets), folder, variables) if makefile else None
    is_shell = words[0] in ("bash", "sh") and len(words) > 1
    script = read_text(workspace, _within(folder, words[1 if is_shell else 0]))
    if script and (is_shell or words[0].endswith(".sh") or re.match(r"#!.*\b(ba)?sh\b", script)):
        return Step(script, folder, variables)
    return None


def _recipes(makefile: str, targets: list[str]) -> str:
    makefile = "\n".join(lines_of(makefile)) + "\n"
    macros = dict(re.findall(r"(?m)^(\w+)\s*[:?]?=\s*(.*)", makefile))
    rules = {
        name: (needs.split(), recipe)
        for name, needs, recipe in re.findall(
            r"(?m)^([\w./-]+) *:(?!=)([^#\n]*).*\n((?:\t.*\n|\n)*)", makefile
        )
    }

    def recipe_of(target: str) -> str:
        needs, recipe = rules.pop(target, ([], ""))
        return "".join(map(recipe_of, needs)) + re.sub(r"(?m)^\t[@-]*", "", recipe)

    script = "".join(map(recipe_of, targets))
    for _ in range(2):
        script = re.sub(r"\$[({](\w+)[)}]", lambda found: macros.get(found[1], found[0]), script)
    return script
