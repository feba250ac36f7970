"""What a repository's `.gitattributes` files say about a path."""

from collections.abc import Callable
from pathlib import PurePosixPath

from gates.repo.patterns import glob_matches


def attributes_of(path: str, read: Callable[[str], bytes | None]) -> dict[str, str]:
    """`name` reads as "true" and `-name` as "false". Deeper files and later lines win."""
    file, found = PurePosixPath(path), dict[str, str]()
    for folder in reversed(file.parents):
        text = (read(str(folder / ".gitattributes")) or b"").decode("utf-8-sig", "replace")
        for glob, *words in (line.split() or ["#"] for line in text.splitlines()):
            if glob.startswith("#") or not glob_matches(glob, str(file.relative_to(folder))):
                continue
            for word in words:
                name, _, value = ("-text" if word == "binary" else word).partition("=")
                if name.startswith("!"):
                    found.pop(name[1:], None)
                else:
                    found[name.lstrip("-")] = "false" if name.startswith("-") else value or "true"
    return found
