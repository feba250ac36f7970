"""Where an install step may connect."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, IPv6Network

Address = IPv4Address | IPv6Address

# Trusted by name, since a company's DNS often points them at its own mirror.
PUBLIC_INDEXES = frozenset(
    f"{host}:443"
    for host in (
        *("pypi.org", "files.pythonhosted.org"),
        *("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"),
    )
)
HOST_PATTERN = re.compile(r"(?P<host>(\*\.)?[\w.-]+|\[[\da-fA-F:.]+])(:(?P<port>\d{1,5}))?")
_WEB_PORTS = (80, 443)
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# A public number that every Azure machine routes to its own host.
_AZURE_HOST = IPv4Address("168.63.129.16")


@dataclass(frozen=True)
class Rules:
    """A host is `name`, `*.domain` or an address. Without `:port` it means ports 80 and 443."""

    indexes: frozenset[str] = PUBLIC_INDEXES  # allowed at any address, unless `only` is set
    allowed: frozenset[str] = frozenset()  # allowed at any address
    only: frozenset[str] = frozenset()  # if any, nothing else but `allowed`
    redis: tuple[str, int] | None = None


def refusal(
    rules: Rules,
    host: str,
    port: int,
    addresses: Collection[Address],
    redis_addresses: Collection[Address] = (),
) -> str:
    """Why not, or empty. `addresses` is all that `host` resolves to, if anything."""
    host = host.lower().rstrip(".")
    if rules.redis and port == rules.redis[1]:
        # One machine has many names and addresses, so its port is closed on all where it can be.
        same = host == rules.redis[0] or any(address in redis_addresses for address in addresses)
        if same or port not in _WEB_PORTS:
            return "that is Redis's port"
    if _is_listed(host, port, rules.allowed | (rules.only or rules.indexes)):
        return ""
    if rules.only:
        return "it is not in TESTWRIGHT_INSTALL_ONLY_HOSTS"
    fix = "The operator can list it in TESTWRIGHT_INSTALL_ALLOW_HOSTS"
    if not all(map(_is_public, addresses)) or (not addresses and "." not in host):
        return f"its address is not public. {fix}"
    return "" if port in _WEB_PORTS else f"only ports 80 and 443 are open. {fix}"


def _is_listed(host: str, port: int, patterns: Collection[str]) -> bool:
    return any(
        fnmatchcase(host, listed["host"].lower().strip("[]").rstrip("."))
        and port in ((int(listed["port"]),) if listed["port"] else _WEB_PORTS)
        for pattern in patterns
        if (listed := HOST_PATTERN.fullmatch(pattern))
    )


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and address != _AZURE_HOST
    if address in _NAT64:
        return _is_public(IPv4Address(int(address) & 0xFFFFFFFF))
    if inner := address.ipv4_mapped or address.sixtofour:
        return _is_public(inner)
    return address in _GLOBAL_UNICAST and address.is_global and not address.teredo
