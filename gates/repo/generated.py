"""Telling the files that a program wrote, or that were copied in, from those that people edit."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable

from gates.repo.attributes import attributes_of
from gates.repo.workspace import Workspace

GENERATED_PATH = re.compile(
    r"_pb2(_grpc)?\.py$|\.min\.js$|\.generated\.\w|(^|/)dist/.*\.[cm]?js$"
    r"|(^|/)(_?vendor(ed)?|third[_-]party|node_modules|__generated__)/"
)
_HINT_IN_FIRST_LINES = re.compile(
    rb"(?im)^\s*(#|//|/?\*|\"\"\").*(@generated|do not edit|(auto-?|automatically |code )generated"
    rb"|(file|module) (is |was )?generated)|^\W*generated (by|with|from|file)"
)
# Further down, under a licence or in a docstring, only a statement about the file itself counts.
_STATEMENT_IN_HEADER = re.compile(
    rb"(?im)@generated|do not (edit|modify)( this file| by hand| manually| directly|\W*$)"
    rb"|(file|module|tests) (is|are|was|were|has been) (auto\w*[- ]?)?generated"
    rb"|^\W*(auto-?|automatically )generated (by|with|from|file)"
)
_LONGEST_MEAN_LINE = 1000
_SHARE_OF_SPACES = 0.1  # A minifier leaves them only in strings and beside keywords.
_HEADER = re.compile(rb"(?s)(?:\s+|(?:#|//)[^\n]*|/\*.*?(?:\*/|\Z)|r?(\"\"\"|\'\'\').*?(?:\1|\Z))*")


def is_generated(path: str, content: bytes, workspace: Workspace) -> bool:
    """By its path, its header or the default branch's `.gitattributes`. Vendored counts too."""
    start = content[:4000].removeprefix(BOM_UTF8)
    header = _HEADER.match(start)
    attributes = attributes_of(path, workspace.read_trusted)
    return bool(
        GENERATED_PATH.search(path)
        or _is_minified(path, content)
        or _HINT_IN_FIRST_LINES.search(b"\n".join(start[:1000].splitlines()[:5]))
        or (header and _STATEMENT_IN_HEADER.search(header[0]))
        or "true" in (attributes.get("linguist-generated"), attributes.get("linguist-vendored"))
    )


def _is_minified(path: str, content: bytes) -> bool:
    mean_length = len(content) / (content.count(b"\n") + 1)
    is_dense = content.count(b" ") < len(content) * _SHARE_OF_SPACES
    return path.endswith((".js", ".mjs", ".cjs")) and mean_length > _LONGEST_MEAN_LINE and is_dense


def without_generated(paths: Iterable[str], workspace: Workspace) -> list[str]:
    return [p for p in paths if not is_generated(p, workspace.read(p) or b"", workspace)]
