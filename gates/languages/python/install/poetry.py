"""Poetry's and Pipenv's ways of writing a dependency, in the standard form."""

import re

from gates.languages.python.project.files import Table, string, strings, tables


def specifier(constraint: str) -> str:
    """Of alternatives, the last: a standard specifier cannot say "or"."""
    parts = re.findall(r"(\^|~=?|[<>!=]=?=?)?\s*v?(\d[\w.*+!-]*)", constraint.split("|")[-1])
    return ",".join(_clause(operator, version) for operator, version in parts)


def _clause(operator: str, version: str) -> str:
    if operator not in ("^", "~"):
        return f"{'==' if operator in ('', '=') else operator}{version}"
    version = version.removesuffix(".*")
    numbers = [int(number) for number in re.findall(r"(?:^|\.)(\d+)", version)]
    if operator == "~":
        place = min(1, len(numbers) - 1)
    else:
        place = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
    ceiling = ".".join(map(str, [*numbers[:place], numbers[place] + 1]))
    return f">={version},<{ceiling}"


def requirement_lines(dependencies: Table, *, optional: bool = False) -> list[str]:
    lines = []
    for name, value in dependencies.items():
        for entry in [{"version": value}] if isinstance(value, str) else tables(value):
            if name != "python" and (optional or not entry.get("optional")):
                lines += _lines(name, entry)
    return lines


def _lines(name: str, entry: Table) -> list[str]:
    extras = f"[{','.join(strings(entry, 'extras'))}]" if entry.get("extras") else ""
    if path := string(entry, "path"):
        return [f"{name}{extras} @ file:{path}"]
    if url := git_url(entry) or string(entry, "url"):
        wanted = f" @ {url} "
    else:
        wanted = specifier(string(entry, "version"))
    markers = [f"({entry['markers']})"] if entry.get("markers") else []
    for clause in filter(None, specifier(string(entry, "python")).split(",")):
        operator, version = re.split(r"(?=\d)", clause, maxsplit=1)
        variable = "python_full_version" if version.count(".") > 1 else "python_version"
        markers.append(f"{variable} {operator} '{version}'")
    if platform := string(entry, "platform"):
        markers.append(f"sys_platform == '{platform}'")
    line = f"{name}{extras}{wanted}" + (f"; {' and '.join(markers)}" if markers else "")
    return [line.strip()]


def git_url(entry: Table) -> str:
    if not (url := string(entry, "git")):
        return ""
    revision = next(
        (f"@{entry[key]}" for key in ("rev", "ref", "tag", "branch") if key in entry), ""
    )
    folder = f"#subdirectory={entry['subdirectory']}" if "subdirectory" in entry else ""
    return f"git+{url.removeprefix('git+')}{revision}{folder}"
