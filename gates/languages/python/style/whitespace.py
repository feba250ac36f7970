"""Line endings, indentation and width, from .gitattributes, .editorconfig and the neighbours."""

import posixpath
import re

from gates.languages.python.project.config_files import ConfigFiles, folders_above
from gates.languages.python.project.files import join
from gates.languages.python.style.lint_tools import LintTool, settings_of
from gates.languages.python.syntax.source import Source
from gates.repo.patterns import glob_matches

_BLACK_WIDTH = 88
_PEP8_WIDTH = 79


def newline_for(files: ConfigFiles, path: str) -> str:
    """For a new file, as git should store it."""
    folder = posixpath.dirname(path)
    modules = sorted(other for other in files.paths if other.endswith(".py"))
    nearby = [other for other in modules if posixpath.dirname(other) == folder] or modules
    texts = [text for other in nearby[:10] if "\n" in (text := files.text(other))]
    usual = "\r\n" if 2 * sum("\r\n" in text for text in texts) > len(texts) else "\n"
    if _is_normalised(files, path):
        # Git stores LF even for `eol=crlf`. We see CRLF only in a working tree that has it.
        return usual
    wanted = editor_settings(files, path).get("end_of_line", "")
    return {"lf": "\n", "crlf": "\r\n"}.get(wanted, usual)


def _is_normalised(files: ConfigFiles, path: str) -> bool:
    normalised = False
    for folder in reversed(folders_above(path)):
        for line in files.text(join(folder, ".gitattributes")).splitlines():
            glob, *attributes = line.split() or ["#"]
            if glob.startswith("#") or not glob_matches(glob, posixpath.relpath(path, folder)):
                continue
            if {"-text", "binary"} & set(attributes):
                normalised = False
            elif any(attribute.startswith(("text", "eol=")) for attribute in attributes):
                normalised = True
    return normalised


def editor_settings(files: ConfigFiles, path: str) -> dict[str, str]:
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
    files: ConfigFiles, path: str, checks: list[LintTool], original: Source | None
) -> LintTool:
    """Black's style, within what the project's linters allow and what the file does already."""
    editor = editor_settings(files, path)
    widths = [editor.get("max_line_length", ""), *(_width(files, path, check) for check in checks)]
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


def _width(files: ConfigFiles, path: str, check: LintTool) -> str:
    settings = settings_of(files, check.tool, path)[1] or {}
    if check.tool == "ruff check":
        return str(settings.get("line-length", ""))
    if check.tool not in ("flake8", "pycodestyle"):
        return ""
    ignored = [check.option("--ignore"), settings.get("ignore"), settings.get("extend-ignore")]
    given = check.option("--max-line-length") or settings.get("max-line-length")
    return str(given or ("" if "E501" in str(ignored) else _PEP8_WIDTH)).strip()
