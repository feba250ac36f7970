"""The operator's settings. A field `x` is the variable `TESTWRIGHT_X`, unless it has an alias."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot.settings.forges import ForgeSettings
from bot.settings.model import ModelSettings
from bot.settings.sandbox import SandboxSettings
from bot.settings.service import ServiceSettings


class Settings(BaseSettings, ForgeSettings, ModelSettings, SandboxSettings, ServiceSettings):
    model_config = SettingsConfigDict(
        env_prefix="TESTWRIGHT_", extra="ignore", env_ignore_empty=True, validate_by_name=True
    )

    data_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/testwright")
    max_changed_files: int = Field(default=3000, ge=1)
    max_file_bytes: int = Field(default=1_000_000, ge=1)
    max_run_seconds: int = Field(default=1800, ge=1)
    max_tests: int = Field(default=20, ge=1)


def load_settings(env_file: Path | None = None) -> Settings:
    """From the environment, then `env_file` or the user's own. Raises UsageError."""
    return Settings(_env_file=env_file or Path.home() / ".config/testwright/.env")
