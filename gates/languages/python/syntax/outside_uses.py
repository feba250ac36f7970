"""Where a Python test file names the network, other processes or the environment."""

import ast
import re

from gates.contract.language import Outside, OutsideUse
from gates.languages.python.syntax.names import imported_by
from gates.languages.python.syntax.source import Source, dotted

_NAMES = {
    Outside.NETWORK: r"(socket|ssl|http\.client|urllib\.request|urllib3|requests|httpx|aiohttp"
    r"|websockets?|smtplib|ftplib|imaplib|xmlrpc\.client)\.\w|asyncio\.open_connection",
    Outside.PROCESSES: r"(subprocess|multiprocessing|pty)\.\w|asyncio\.create_subprocess"
    r"|os\.(system|popen|exec|spawn|posix_spawn|fork)",
    Outside.ENVIRONMENT: r"os\.(environ|getenv|putenv|unsetenv)|.*\.(setenv|delenv)$",
}
_AN_ERROR = re.compile(r"(Error|Exception|Timeout|Expired|\.exceptions\..*)$")


def outside_uses(source: Source, path: str) -> list[OutsideUse]:
    nodes = list(ast.walk(source.tree))
    imports = (item for node in nodes for item in imported_by(node))
    absolute = (item for item in imports if not item.module.startswith("."))
    imported = {item.binds: item.target for item in absolute if item.name or item.alias}
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    uses = [
        OutsideUse(kind=kind, path=path, line=node.lineno, name=name)
        for node in nodes
        if isinstance(node, ast.Name | ast.Attribute) and node not in inner
        if not _AN_ERROR.search(name := _full_name(node, imported))
        for kind, pattern in _NAMES.items()
        if re.match(pattern, name)
    ]
    return sorted(uses, key=lambda use: use.line)


def _full_name(node: ast.expr, imported: dict[str, str]) -> str:
    match node:
        case ast.Name(id=name):
            return imported.get(name, name)
        case ast.Attribute(value=owner, attr=name):
            return f"{_full_name(owner, imported)}.{name}"
        case ast.Call(func=function, args=[ast.Constant(value=str(module)), *_]):
            return module if dotted(function).endswith(("__import__", "import_module")) else ""
    return ""
