"""The real changes that the benchmarks replay, and what they are compared with."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from benchmarks import make_case
from bot.settings.repository import CONFIG_FILE, RepoConfig, parse_config

FOLDER = Path(__file__).with_name("cases")
CASES: dict[str, Any] = {c["name"]: c for c in json.loads((FOLDER / "cases.json").read_bytes())}
PYTHON_CASES = [name for name, case in CASES.items() if case["ecosystem"] == "pypi"]
# Only the benchmark of findings replays these.
CASES |= {c["name"]: c for c in json.loads((FOLDER / "regressions.json").read_bytes())}
# The line that Testwright's own notice proposes: this release declares pytz nowhere.
CONFIG = {"schedule-timezones": 'dependencies = ["pytz"]\n'}
TESTWRIGHT = [sys.executable, "-m", "handlers"]


def build_case(name: str, folder: Path) -> Path:
    """A repository with the branches `main`, `change` (checked out) and `maintainers`."""
    if not (folder / ".git").exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            make_case.build(CASES[name], Path(scratch, name), oracle=True)
            shutil.copytree(Path(scratch, name), folder, symlinks=True, dirs_exist_ok=True)
    if name in CONFIG:
        (folder / CONFIG_FILE).write_text(CONFIG[name])
    return folder


def config_of(repo: Path) -> RepoConfig:
    path = repo / CONFIG_FILE
    return parse_config(path.read_bytes()) if path.exists() else RepoConfig()


def plain_prompt(name: str) -> tuple[str, str]:
    """The model-written reply to one plain prompt, and its place beside the case's tests."""
    path = PurePosixPath(CASES[name]["tests"][0]).with_name("test_plain_prompt.py")
    return str(path), (FOLDER / "plain-prompt" / f"{name}.py.txt").read_text()


def clean_environment(work: Path) -> dict[str, str]:
    """No access to any model, and a home of its own."""
    (work / "home").mkdir(parents=True, exist_ok=True)
    clouds = ("AWS_", "AZURE_", "CLOUDSDK_", "GCLOUD", "GOOGLE_")
    hidden = ("ANTHROPIC_", "CLAUDE", "PYTHONDONTWRITEBYTECODE", *clouds)
    kept = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    return {"TESTWRIGHT_DATA_DIR": str(work / "data"), **kept, "HOME": str(work / "home")}
