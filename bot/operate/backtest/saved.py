"""Finished comparisons, kept so that a backtest that was stopped goes on where it was."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from bot.operate.backtest.comparing import Comparison
from bot.settings import Settings
from bot.values.request import Request
from bot.values.results import Outcome


class SavedComparisons:
    def __init__(self, request: Request, settings: Settings) -> None:
        """Another config, generator, model or release starts afresh."""
        asked = request.model_dump_json(include={"repository", "config", "generator"})
        key = f"{asked} {settings.model} {settings.model_effort} {version('testwright')}"
        name = hashlib.sha256(key.encode()).hexdigest()[:24]
        self._folder: Path = settings.data_dir / "backtests" / name

    def get(self, commit: str) -> Comparison | None:
        try:
            return Comparison.model_validate_json((self._folder / f"{commit}.json").read_bytes())
        except (OSError, ValidationError):
            return None

    def put(self, comparison: Comparison) -> None:
        """A failed review is not kept, since its cause may pass."""
        if comparison.outcome is not Outcome.FAILED:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self._folder / f"{comparison.commit}.json").write_text(
                comparison.model_dump_json(), encoding="utf-8"
            )
