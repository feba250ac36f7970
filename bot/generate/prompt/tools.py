"""What the model may look up. Only tracked, regular files exist for it, so no path leads out."""

from itertools import islice

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bot.generate.answers.schemas import first_problem
from bot.generate.prompt.codebase import Codebase, short_name
from bot.generate.providers.protocol import Block
from gates.contract.language import Role

_MOST_CHARACTERS = 12_000
_MOST_MATCHES = 8


class _Arguments(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _ReadFile(_Arguments):
    path: str
    first_line: int = Field(default=1, ge=1)


class _ListFolder(_Arguments):
    path: str


class _FindSymbol(_Arguments):
    name: str = Field(min_length=1)


def _tool(name: str, description: str, /, **types: str) -> Block:
    schema = {
        "type": "object",
        "properties": {argument: {"type": kind} for argument, kind in types.items()},
        "required": [argument for argument, kind in types.items() if kind == "string"],
        "additionalProperties": False,
    }
    return {"name": name, "description": description, "input_schema": schema}


TOOLS = (
    _tool(
        "read_file",
        "Read a tracked file, by its path from the repository's root.",
        path="string",
        first_line="integer",
    ),
    _tool("list_folder", 'List a folder\'s tracked files. The root is "".', path="string"),
    _tool("find_symbol", "Show the source of a function or class, by its name.", name="string"),
)


class _Refused(Exception):
    pass


class Toolbox:
    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase
        self._tracked = codebase.package.workspace.tracked

    def answer(self, call: Block) -> Block:
        result = {"type": "tool_result", "tool_use_id": call["id"]}
        try:
            text = self._run(call["name"], call.get("input"))
        except ValidationError as error:
            return result | {"content": first_problem(error), "is_error": True}
        except _Refused as error:
            return result | {"content": str(error), "is_error": True}
        if len(text) > _MOST_CHARACTERS:
            text = text[:_MOST_CHARACTERS] + "\n[The rest is left out.]"
        return result | {"content": text}

    def _run(self, name: str, arguments: object) -> str:
        if name == "read_file":
            asked = _ReadFile.model_validate(arguments)
            return self._read(asked.path.removeprefix("./"), asked.first_line)
        if name == "list_folder":
            return self._list(_ListFolder.model_validate(arguments).path)
        if name == "find_symbol":
            return self._find(_FindSymbol.model_validate(arguments).name)
        raise _Refused(f"There is no tool named {name}.")

    def _read(self, path: str, first: int, last: int | None = None) -> str:
        if path not in self._tracked:
            raise _Refused("No tracked file has that path. Give it from the repository's root.")
        lines = self._codebase.lines(path)[first - 1 : last]
        if any("\0" in line for line in lines):
            raise _Refused("That file is not text.")
        numbered = (f"{number} {line}" for number, line in enumerate(lines, first))
        return "\n".join(numbered) or "The file has no such lines."

    def _list(self, path: str) -> str:
        folder = "" if path in ("", ".", "./") else path.removeprefix("./").rstrip("/") + "/"
        inside = (name.removeprefix(folder) for name in self._tracked if name.startswith(folder))
        entries = {"".join(name.partition("/")[:2]) for name in inside}
        if not entries:
            raise _Refused("No tracked folder has that path. Give it from the repository's root.")
        return "\n".join(sorted(entries))

    def _find(self, name: str) -> str:
        wanted = name.rpartition(".")[2]
        matches = (
            f"{path}\n{self._read(path, definition.first_line, definition.last_line)}"
            for path in self._codebase.files_mentioning({wanted}, Role.SOURCE, Role.TEST)
            for definition in self._codebase.definitions(path)
            if short_name(definition) == wanted
        )
        return "\n\n".join(islice(matches, _MOST_MATCHES)) or "Nothing of that name is defined."
