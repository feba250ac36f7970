from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field
from pydantic_settings import NoDecode

from gates.sandbox.addresses import HOST_PATTERN


def _hosts(value: object) -> object:
    if not isinstance(value, str):
        return value
    hosts = value.replace(",", " ").split()
    for host in hosts:
        if not HOST_PATTERN.fullmatch(host):
            raise ValueError("write hosts as `name`, `name:port` or `*.domain`, without a scheme")
    return hosts


Hosts = Annotated[frozenset[str], NoDecode, BeforeValidator(_hosts)]


class SandboxSettings(BaseModel):
    max_cache_mb: int = Field(
        default=20_000,
        ge=0,
        description="Disk for installed environments. Those used longest ago are removed first.",
    )
    install_allow_hosts: Hosts = Field(
        default=frozenset(),
        description="Hosts that install steps may reach even at a private address, separated by "
        "commas: `name`, `name:port` or `*.domain`.",
    )
    install_only_hosts: Hosts = Field(
        default=frozenset(),
        description="If set, install steps reach only these hosts and the allowed ones above.",
    )
