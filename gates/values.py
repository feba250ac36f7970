"""The base of every value that moves between steps."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict

# Files laid over a tree for one run, by repository path. None removes the file.
Overlay = Mapping[str, bytes | None]
# A file, and a line in it.
Place = tuple[str, int]

IMPORTS = "(imports)"  # names the imports of a test file, as if they were one of its tests


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        ser_json_inf_nan="strings",
        # Most commands use few of the models, and building them all slows every start.
        defer_build=True,
    )


class TestFile(Frozen):
    path: str
    content: bytes
