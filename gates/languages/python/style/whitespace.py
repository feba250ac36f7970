"""Line endings, indentation and width, from .gitattributes, .editorconfig and the neighbours."""

import posixpath
import re

from gates.languages.python.project.files import Files, folders_above, join
from gates.languages.python.style.lint_tools import LintTool, settings_of
from gates.languages.python.syntax.source import Source
from gates.repo.attributes import attributes_of
from gates.repo.patterns import glob_matches

_BLACK_WIDTH = 88
_PEP8_WIDTH = 79


def newline_for(files: Files, path: str) -> str:
    """For a new file, as git should store it."""
    folder = posixpath.dirname(path)
    modules = sorted(other for other in files.paths if other.endswith(".py"))
    nearby = [other for other in modules if posixpath.dirname(other) == folder] or modules
    texts = [text for other in nearby[:10] if b"\n" in (text := files.read(other))]
    usual = "\r\n" if 2 * sum(b"\r\n" in text for text in texts) > len(texts) else "\n"
    attributes = attributes_of(path, files.read)
    if attributes.get("text", attributes.get("eol", "false")) != "false":
        # Git stores LF even for `eol=crlf`. We see CRLF only in a working tree that has it.
        return usual
    wanted = editor_settings(files, path).get("end_of_line", "")
    return {"lf": "\n", "crlf": "\r\n"}.get(wanted, usual)


def editor_settings(files: Files, path: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    for folder in reversed(folders_above(path)):
        applies = False
        for line in files.text(join(folder, ".editorconfig")).splitlines():
            key, equals, value = (part.strip().lower() for part in line.partition("="))
            if section := re.fullmatch(r"\s*\[(.*)\]\s*", line):
                applies = glob_matches(section[1], posixpath.relpath(path, folder))
            elif (key, value) == ("root", "true"):
                settings.clear()
            elif applies and equals:
                settings[key] = value
    return settings


def default_formatter(
    files: Files, path: str, tools: list[LintTool], original: Source | None
) -> LintTool:
    """Black's style, within what the project's linters allow and what the file does already."""
    editor = editor_settings(files, path)
    widths = [editor.get("max_line_length", ""), *(_width(files, path, tool) for tool in tools)]
    width = min(
        (int(w) for w in widths if re.fullmatch(r"[4-9]\d|[12]\d\d", w)), default=_BLACK_WIDTH
    )
    size = editor.get("indent_size", "")
    indent = " " * (int(size) if size in ("2", "3", "8") else 4)
    if original or editor.get("indent_style") == "tab":
        indent = original.indent if original else "\t"
    settings = ["format.indent-style='tab'" if "\t" in indent else f"indent-width={len(indent)}"]
    text = original.text.replace('"""', "") if original else ""
    if text.count("'") > text.count('"'):
        settings.append("format.quote-style='single'")
    options = ("--isolated", f"--line-length={width}", *(f"--config={s}" for s in settings))
    return LintTool("ruff format", options=options)


def _width(files: Files, path: str, tool: LintTool) -> str:
    settings = settings_of(files, tool.name, path)[1] or {}
    if tool.name == "ruff check":
        return str(settings.get("line-length", ""))
    if tool.name not in ("flake8", "pycodestyle"):
        return ""
    ignored = [tool.option("--ignore"), settings.get("ignore"), settings.get("extend-ignore")]
    given = tool.option("--max-line-length") or settings.get("max-line-length")
    return str(given or ("" if "E501" in str(ignored) else _PEP8_WIDTH)).strip()
