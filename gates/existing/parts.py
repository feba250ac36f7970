"""A test file as its named parts: each test, and the imports above them."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from gates.contract.language import Inspection, Syntax, TestShape
from gates.languages.registry import classify
from gates.values import IMPORTS, TestFile

_MODULE = r"""['"][^'"\n]+['"]"""
_NAMES = r"[\w\s,*$:{}]+"
_IMPORT = re.compile(
    rf"^(import\s+({_NAMES}from\s*)?{_MODULE}"
    rf"|(const|let|var)\s{_NAMES}=\s*require\({_MODULE}\)(\.\w+)*"
    r"|from [\w.]+ import (\([^)]*\)|[\w ,*]+)|import [\w., ]+"
    r");?[ \t]*((#|//).*)?\r?$",
    re.MULTILINE,
)


def words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d][\w$]*", text))


def split_lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def text_of(content: bytes | None) -> str:
    return (content or b"").decode(errors="surrogateescape")


def import_lines(text: str) -> set[int]:
    return {
        text.count("\n", 0, found.start()) + 1 + further
        for found in _IMPORT.finditer(text)
        for further in range(found[0].count("\n") + 1)
    }


@lru_cache(maxsize=128)
def inspected(path: str, content: bytes) -> Inspection:
    """Empty for a file in no language that we know."""
    known = classify(path)
    return known[0].syntax.inspect(TestFile(path=path, content=content)) if known else Inspection()


@dataclass(frozen=True)
class Parts:
    syntax: Syntax
    path: str
    content: bytes

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(text_of(self.content))

    @cached_property
    def error(self) -> str:
        return inspected(self.path, self.content).error

    @property
    def file(self) -> TestFile:
        return TestFile(path=self.path, content=self.content)

    @cached_property
    def tests(self) -> dict[str, TestShape]:
        """Of two with one name the later stands, as it does when the file runs."""
        return {shape.name: shape for shape in inspected(self.path, self.content).tests}

    @cached_property
    def imports(self) -> set[int]:
        return import_lines("".join(self.lines))

    @cached_property
    def spans(self) -> dict[str, range]:
        """Each part's lines, by its name."""
        spans = {name: range(s.first_line, s.last_line + 1) for name, s in self.tests.items()}
        first_test = min((span.start for span in spans.values()), default=len(self.lines) + 1)
        above = [line for line in self.imports if line < first_test]
        return ({IMPORTS: range(min(above), max(above) + 1)} if above else {}) | spans

    def text(self, name: str) -> str:
        """With plain line ends, and none after the last line."""
        span = self.spans.get(name, range(0))
        return "\n".join(self.lines[line - 1].rstrip("\r\n") for line in span)

    @cached_property
    def surroundings(self) -> dict[int, str]:
        """By number, the lines that are no test, import, comment or blank."""
        taken = self.imports.union(*(self.spans[name] for name in self.tests))
        return {
            number: line.rstrip()
            for number, line in enumerate(self.lines, 1)
            if number not in taken and not re.match(r"\s*(#|//|$)", line)
        }
