"""Captured payloads and GitLab's OpenAPI file. They belong to others, so are not kept here."""

import os
from pathlib import Path

import pytest


def sample(name):
    if not (folder := os.environ.get("FORGE_SAMPLES")):
        pytest.skip("FORGE_SAMPLES is not set")
    return Path(folder, name).read_bytes()
