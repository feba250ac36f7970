"""Where a JavaScript test file names the network, other processes or the environment."""

import re

from gates.contract.language import Outside, OutsideUse
from gates.languages.javascript.modules import loaded_modules
from gates.languages.javascript.tree import Source, chain

_MODULES = {
    Outside.NETWORK: r"https?|http2|net|tls|dgram|dns|axios|got|ky|node-fetch|undici|superagent|ws",
    Outside.PROCESSES: r"child_process|cluster|execa|cross-spawn|shelljs|zx",
}
_GLOBALS = {
    Outside.NETWORK: r"fetch|XMLHttpRequest|WebSocket|EventSource|navigator\.sendBeacon",
    Outside.ENVIRONMENT: r"process\.env|import\.meta\.env|\w+\.stubEnv",
}


def outside_uses(source: Source) -> list[OutsideUse]:
    named = [
        (kind, node, module)
        for node, module in loaded_modules(source)
        for kind, pattern in _MODULES.items()
        if re.fullmatch(rf"(node:)?({pattern})(/.*)?", module)
    ]
    for node in source.root.find("identifier", "member_expression"):
        name = ".".join(chain(node)) if chain(node)[0] else node.text
        name = re.sub(r"^(globalThis|global|window)\.", "", name)
        named += [(kind, node, name) for kind, p in _GLOBALS.items() if re.fullmatch(p, name)]
    uses = (OutsideUse(kind=k, path=source.path, line=n.line, name=name) for k, n, name in named)
    return sorted(uses, key=lambda use: use.line)
