"""A repository's `.testwright.toml`."""

from typing import Literal

from pydantic import Field

from gates.values import Frozen

CONFIG_FILE = ".testwright.toml"


class RepoConfig(Frozen):
    version: Literal[1] = 1
    mode: Literal["automatic", "on_demand", "shadow"] = "automatic"
    skip_paths: tuple[str, ...] = ()
    skip_labels: tuple[str, ...] = ()
    skip_authors: tuple[str, ...] = ()
    max_tests: int = Field(default=10, ge=1)
    max_dollars: float | None = Field(default=None, ge=0)
    guidance: str = ""
    setup: str = ""
    services: str = ""
    dependencies: tuple[str, ...] = ()
    python: str = ""
    test_args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    commit_message: str = ""
    commit_trailers: tuple[str, ...] = ()
