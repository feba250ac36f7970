"""Finding the Node.js that a project asks for."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gates.contract.language import Project
from gates.errors import SetupError
from gates.languages.javascript.manifest import Manifest, inside
from gates.sandbox.command import Command

_PINS = {
    ".nvmrc": r"^\s*v?(\d+)",
    ".node-version": r"^\s*v?(\d+)",
    ".tool-versions": r"^nodejs\s+(\d+)",
}


@dataclass(frozen=True)
class Node:
    version: str
    folder: Path | None = None  # None for the system's own
    mismatch: str = ""  # says so if it is not one that the project asks for

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def folders(self) -> tuple[Path, ...]:
        return (self.folder,) if self.folder else ()

    @property
    def programs(self) -> tuple[Path, ...]:
        return (self.folder / "bin",) if self.folder else ()


def choose_node(project: Project, manifests: Sequence[Manifest], in_ci: Sequence[str]) -> Node:
    """The system's if it will do. With none that is asked for, the nearest, preferably newer."""
    done = project.sandbox.run(Command(argv=["node", "--version"], tree=project.workspace.tree))
    nodes = [Node(done.tail().removeprefix("v"))] if done.ok else []
    nodes += _installed()
    if not nodes:
        cause = "`node` is not among the system's programs. Install Node.js 18 or later, with npm"
        raise SetupError("Starting Node.js", cause, output=done.tail())
    majors = _pinned(project, manifests) or _majors(r"^v?(\d+)", "\n".join(in_ci))
    engines = "\n".join(manifest.table("engines").get("node", "") for manifest in manifests)
    oldest = min(majors or _majors(r"(?:^|\|\|)[\s>=^~v]*(\d+)", engines), default=0)
    for node in nodes:
        if node.major in majors or (not majors and node.major >= oldest):
            return node
    nearest = min(nodes, key=lambda node: (node.major < oldest, abs(node.major - oldest)))
    wanted = " or ".join(map(str, majors)) or f"{oldest} or later"
    mismatch = (
        f"The project asks for Node.js {wanted}, which is not installed where Testwright runs, "
        f"so {nearest.version} was used"
    )
    return replace(nearest, mismatch=mismatch)


def _majors(pattern: str, text: str) -> list[int]:
    return sorted(set(map(int, re.findall(pattern, text, re.MULTILINE))))


def _pinned(project: Project, manifests: Sequence[Manifest]) -> list[int]:
    for manifest in manifests:
        for name, pattern in _PINS.items():
            text = project.workspace.read(inside(manifest.folder, name)) or b""
            if found := _majors(pattern, text.decode("utf-8-sig", errors="replace")):
                return found
        if found := _majors(r"^(\d+)", manifest.table("volta").get("node", "")):
            return found
    return []


def _installed() -> Iterator[Node]:
    """The sandbox is shown a whole installation, so only folders that hold nothing else count."""
    home = Path.home()
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    places = (
        (Path(os.environ.get("NVM_DIR") or home / ".nvm"), "versions/node/*"),
        (data, "fnm/node-versions/*/installation"),
        (data, "mise/installs/node/*"),
        (home, ".asdf/installs/nodejs/*"),
        (home, ".volta/tools/image/node/*"),
        (Path("/opt"), "node*"),
    )
    for root, pattern in places:
        for folder in sorted(root.glob(pattern), reverse=True):
            with suppress(OSError):
                header = (folder / "include/node/node_version.h").read_text(encoding="utf-8")
                parts = re.findall(r"#define NODE_(?:MAJOR|MINOR|PATCH)_VERSION (\d+)", header)
                if parts and os.access(folder / "bin/node", os.X_OK):
                    yield Node(".".join(parts), folder.resolve())
