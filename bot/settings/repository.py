"""A repository's `.testwright.toml`."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from bot.settings import Settings
from bot.settings.typed_files import decode_text, describe, nearest
from gates.contract.options import ProjectOptions
from gates.errors import UsageError
from gates.repo.patterns import glob_matches
from gates.values import Frozen

CONFIG_FILE = ".testwright.toml"
# The keys that say how the tests run.
SETUP_KEYS = tuple(key for key in ProjectOptions.model_fields if key != "use_environment")

_MAX_BYTES = 100_000
_MOST_MISTAKES = 5
# What comes along when text is copied from a page.
_PASTED = {
    "[“”‘’]": "Use straight quotes, not curly ones.",
    "\xa0": "It holds no-break spaces: replace them with plain ones.",
    r"\A\s*```": "Remove the lines of backticks around it.",
}


def _one_or_more(value: object) -> object:
    if isinstance(value, str):
        if re.search(r",(?![^{]*})\s*[^\s<>=!~]", value):
            raise ValueError('write several as a list, such as ["a", "b"]')
        value = [value]
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return tuple(item.replace("\xa0", " ").strip() for item in value if item.strip())
    raise ValueError('must be a list of text in quotes, such as ["a", "b"]')


def _arguments(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]


class RepoConfig(Frozen):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = Field(default=1, description="The version of this file's format.")
    mode: Literal["automatic", "on_demand", "shadow"] = Field(
        default="automatic",
        description="`automatic` runs on every push, `on_demand` only after `/generate-tests`, "
        "and `shadow` runs but posts nothing.",
    )
    skip_paths: Names = Field(
        default=(),
        description="Files that get no tests, as in `.gitignore`: `vendor/`, `*_pb2.py`, "
        "`!vendor/ours.py`.",
    )
    skip_labels: Names = Field(
        default=(), description="A pull request with one of these labels is skipped."
    )
    skip_authors: Names = Field(
        default=(), description="Pull requests from these accounts are skipped."
    )
    trusted_authors: Names = Field(
        default=(),
        description="Accounts without write access, such as `Copilot`, whose pull requests from "
        "the repository's own branches are run unasked.",
    )
    max_tests: int = Field(
        default=10,
        ge=1,
        strict=True,
        description="The most tests in one review, up to the operator's limit.",
    )
    max_dollars: float | None = Field(
        default=None,
        ge=0,
        strict=True,
        allow_inf_nan=False,
        description="The most that one run may spend, up to the operator's limit.",
    )
    max_seconds: int | None = Field(
        default=None,
        ge=1,
        strict=True,
        description="The deadline for a run, up to the operator's. Steps shrink to meet it.",
    )
    max_test_seconds: int | None = Field(
        default=None,
        ge=1,
        strict=True,
        description="The time that one test is given, up to the operator's limit. Unset, it is "
        "scaled from the existing tests.",
    )
    guidance: str = Field(default="", description="Told to the model on every run.")
    setup: str = Field(
        default="", description="A shell command, run with the network after the usual install."
    )
    services: str = Field(
        default="",
        description="A shell command that starts what the tests need, such as a database, "
        "inside their sandbox.",
    )
    dependencies: Names = Field(
        default=(), description="Further packages for the tests, or tighter versions."
    )
    python: str = Field(
        default="", description='The Python version, such as `"3.12"`. Unset, the project\'s own.'
    )
    test_command: str = Field(
        default="",
        description="The command that runs the tests, such as `python manage.py test`. "
        "Unset, it is read from the project's CI and files.",
    )
    test_args: Annotated[tuple[str, ...], BeforeValidator(_arguments)] = Field(
        default=(), description="Further arguments for the test runner."
    )
    env: dict[str, str] = Field(
        default_factory=dict,
        description="Variables for the tests. Anyone can read them: no secrets. "
        "`{tree}` in a value stands for the repository's folder.",
    )
    packages: dict[str, dict[str, Any]] = Field(
        default_factory=dict,
        description="Keys for one package alone, under a heading with its folder, such as "
        '`[packages."apps/web"]`: those from `setup` to `env`.',
    )
    commit_message: str = Field(
        default="", description="The commit's message. Unset, `test: cover` and what changed."
    )
    commit_trailers: Annotated[
        tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
    ] = Field(default=(), description="Lines such as `Signed-off-by: Bot <bot@example.com>`.")

    @field_validator("mode", mode="before")
    @classmethod
    def _any_spelling(cls, value: object) -> object:
        return re.sub("[- ]", "_", value.strip().lower()) if isinstance(value, str) else value

    @field_validator("python", mode="before")
    @classmethod
    def _quoted_version(cls, value: object) -> object:
        if isinstance(value, int | float):
            raise ValueError('needs quotes, as in "3.10": as a number, 3.10 would be 3.1')
        return value.strip() if isinstance(value, str) else value

    @field_validator("env", mode="before")
    @classmethod
    def _variables(cls, value: object) -> object:
        if not isinstance(value, dict):
            raise ValueError('must be a table, such as { DEBUG = "1" }')
        for name, content in value.items():
            if name in cls.model_fields:
                raise ValueError(f"holds `{name}`; move that line above [env]")
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise ValueError(f"`{name}` is not a variable's name")
            if type(content) not in (str, int) or "\0" in str(content):
                raise ValueError(f"the value of `{name}` must be text in quotes")
        return {name: str(content) for name, content in value.items()}

    @field_validator("packages")
    @classmethod
    def _for_packages(cls, packages: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for folder, keys in packages.items():
            if other := next((key for key in keys if key not in SETUP_KEYS), None):
                raise ValueError(f"`{other}` cannot be set for one package; move it to the top")
            try:
                cls.model_validate(keys)
            except ValidationError as error:
                raise ValueError(f"in `{folder}`, {_mistake(error.errors()[0])}") from None
        tidy = (posixpath.normpath(folder.replace("\\", "/").strip("/")) for folder in packages)
        return dict(zip(tidy, packages.values(), strict=True))

    @field_validator("commit_trailers")
    @classmethod
    def _trailers(cls, trailers: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[\w-]+: [^\r\n\0]+", trailer.strip()) for trailer in trailers):
            raise ValueError("each must be one line of the form `Name: value`")
        return tuple(trailer.strip() for trailer in trailers)

    def within(self, settings: Settings) -> Self:
        """A repository can lower the operator's limits, and never raise them."""
        most = settings.max_dollars_per_run
        dollars = most if self.max_dollars is None else min(self.max_dollars, most)
        tests = min(self.max_tests, settings.max_tests)
        return self.model_copy(update={"max_tests": tests, "max_dollars": dollars})

    def skips_path(self, path: str) -> bool:
        for pattern in reversed(self.skip_paths):
            if glob_matches(pattern.removeprefix("!").replace("\\", "/"), path):
                return not pattern.startswith("!")
        return False

    def skips_label(self, labels: Iterable[str]) -> bool:
        return bool({*map(str.casefold, labels)} & {*map(str.casefold, self.skip_labels)})

    def skips_author(self, login: str) -> bool:
        return _account(login) in map(_account, self.skip_authors)

    def trusts_author(self, login: str) -> bool:
        return _account(login) in map(_account, self.trusted_authors)

    def project_options(
        self, use_environment: Path | None = None, *, package: str = ""
    ) -> ProjectOptions:
        """A package's own keys replace the shared ones, but its variables are added."""
        keys = self.packages.get(package, {})
        own = RepoConfig.model_validate(keys).model_dump(include=set(keys))
        shared = self.model_dump(include=set(SETUP_KEYS))
        merged = shared | own | {"env": self.env | own.get("env", {})}
        return ProjectOptions(**merged, use_environment=use_environment)

    def with_lines(self, lines: str, package: str) -> Self:
        """With these lines of valid config set for one package."""
        own = self.packages.get(package, {}) | tomllib.loads(lines)
        return self.model_copy(update={"packages": self.packages | {package: own}})


def _account(login: str) -> str:
    return login.casefold().removeprefix("@").removesuffix("[bot]")


def parse_config(data: bytes) -> RepoConfig:
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{CONFIG_FILE} is larger than {_MAX_BYTES} bytes. Shorten it.")
    text = decode_text(data, CONFIG_FILE)
    try:
        values = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hints = "".join(f" {hint}" for sign, hint in _PASTED.items() if re.search(sign, text))
        raise UsageError(f"{CONFIG_FILE} is not valid TOML: {error}.{hints}") from None
    if isinstance(version := values.get("version"), int) and version > 1:
        raise UsageError(
            f"{CONFIG_FILE} has version {version}, and this Testwright reads version 1. "
            "Upgrade Testwright."
        )
    try:
        return RepoConfig.model_validate(values)
    except ValidationError as error:
        mistakes = " ".join(map(_mistake, error.errors()[:_MOST_MISTAKES]))
        raise UsageError(f"{CONFIG_FILE}: {mistakes}") from None


def _mistake(error: ErrorDetails) -> str:
    key = str(error["loc"][0])
    if error["type"] != "extra_forbidden":
        return f"`{key}`: {describe(error)}"
    if key in ("tool", "testwright"):
        return f"Remove the [{key}] heading: keys stand at the top of the file."
    if key in Settings.model_fields and not key.startswith("max_dollars"):
        return f"`{key}` is for the bot's operator to set, not for a repository. Remove it."
    closest = nearest(key, RepoConfig.model_fields, cutoff=0)
    return f"`{key[:80]}` is not a key. The nearest is `{closest}`."
