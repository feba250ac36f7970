"""The operator's settings. A field `x` is the variable `TESTWRIGHT_X`, unless it has an alias."""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args
from urllib.parse import unquote, urlsplit

from dotenv.parser import parse_stream
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot.settings.forges import ForgeSettings
from bot.settings.model import ModelSettings
from bot.settings.sandbox import SandboxSettings
from bot.settings.selftest import SelftestSettings
from bot.settings.service import ServiceSettings
from bot.settings.typed_files import decode_text, describe, nearest
from gates.errors import UsageError

_PREFIX = "TESTWRIGHT_"
_ENVIRONMENT = "the environment"


class Settings(
    BaseSettings, ForgeSettings, ModelSettings, SandboxSettings, SelftestSettings, ServiceSettings
):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX,
        extra="ignore",
        env_ignore_empty=True,
        validate_by_name=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    data_dir: Path = Field(
        default_factory=lambda: Path.home() / ".local/share/testwright",
        description="Holds caches, working folders, local runs and the private Redis's data.",
    )
    max_changed_files: int = Field(
        default=3000, ge=1, description="A change to more files than this is refused."
    )
    max_file_bytes: int = Field(
        default=1_000_000, ge=1, description="A changed file larger than this gets no tests."
    )
    max_run_seconds: int = Field(
        default=1800,
        ge=1,
        description="The deadline for a run's result. A repository can only lower it.",
    )
    max_test_seconds: int = Field(
        default=300, ge=1, description="The most time that one new test may be given."
    )
    max_tests: int = Field(
        default=20,
        ge=1,
        description="The most tests in one review. A repository can only lower it.",
    )

    def secrets(self) -> list[str]:
        """Every text that must never be shown, longest first."""
        found = {value.get_secret_value() for _, value in self if isinstance(value, SecretStr)}
        for key_file in filter(None, (self.github_private_key_file, self.gitlab_commit_key_file)):
            with suppress(OSError):
                found.add(key_file.read_text(errors="replace").strip())
        for text in (*found, self.anthropic_base_url or ""):
            with suppress(ValueError):
                address = urlsplit(text)
                password = address.password or address.query.partition("password=")[2].split("&")[0]
                found |= {password, unquote(password)}
        return sorted(filter(None, found), key=lambda secret: (-len(secret), secret))


def variables() -> dict[str, str]:
    """Each setting's field, by the name of its variable."""
    return {
        str(field.validation_alias or f"{_PREFIX}{name.upper()}"): name
        for name, field in Settings.model_fields.items()
    }


def default_env_file() -> Path:
    return Path.home() / ".config/testwright/.env"


def load_settings(env_file: Path | None = None) -> Settings:
    """From the environment, then `env_file` or the user's own. Raises UsageError."""
    path = env_file.expanduser() if env_file else default_env_file()
    in_file = _read(path) if env_file or os.path.lexists(path) else {}
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for origin, given, folder in (
        (str(path), in_file, path.parent),
        (_ENVIRONMENT, os.environ, Path()),
    ):
        for variable, text in given.items():
            name = _field_for(variable.upper(), origin)
            if name and text.strip():
                values[name] = _value(name, text.strip(), folder)
                origins[name] = origin
    try:
        return Settings(**values)
    except ValidationError as error:
        labels = {name: variable for variable, name in variables().items()}
        mistakes = []
        for mistake in error.errors():
            key = str(mistake["loc"][0]) if mistake["loc"] else "The settings"
            name = variables().get(key, key)
            where = f" in {origins[name]}" if name in origins else ""
            mistakes.append(f"{labels.get(name, key)}{where}: {describe(mistake)}")
        raise UsageError(" ".join(mistakes)) from None


def _value(name: str, text: str, folder: Path) -> object:
    kind = Settings.model_fields[name].annotation
    if Path not in (kind, *get_args(kind)):
        return text
    return (folder / os.path.expanduser(text)).absolute()  # noqa: PTH111 - Path's raises on ~nobody


def _field_for(variable: str, origin: str) -> str | None:
    known = variables()
    if variable in known:
        return known[variable]
    if origin == _ENVIRONMENT and not variable.startswith(_PREFIX):
        return None
    # Other programs' variables may stand beside ours, and Kubernetes makes some with our prefix.
    is_ours = origin != _ENVIRONMENT and variable.startswith(_PREFIX)
    stems = {name.removeprefix(_PREFIX): name for name in known}
    stem = nearest(variable.removeprefix(_PREFIX), stems, cutoff=0 if is_ours else 0.9)
    if meant := stems.get(stem) or nearest(variable, known, cutoff=0.95):
        raise UsageError(f"{variable} in {origin} is not a setting. The nearest is {meant}.")
    return None


def _read(path: Path) -> dict[str, str]:
    """Values are taken as they stand: a `$` in a secret refers to nothing."""
    try:
        text = decode_text(path.read_bytes(), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    values = {}
    for binding in parse_stream(io.StringIO(text)):
        written = binding.original.string
        line = binding.original.line + written[: -len(written.lstrip())].count("\n")
        if binding.error or (binding.key and binding.value is None):
            raise UsageError(
                f"Line {line} of {path} is not of the form NAME=value. "
                "A value of several lines, such as a key, needs double quotes around it."
            )
        if binding.key and binding.value is not None:
            if binding.value.startswith(("“", "‘")):
                raise UsageError(f"Line {line} of {path} has curly quotes. Use straight ones.")
            values[binding.key] = binding.value
    return values
