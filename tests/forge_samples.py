"""Captured payloads and GitLab's OpenAPI file. They belong to others, so are not kept here."""

import os
from pathlib import Path

import pytest

HOW_TO_INCLUDE = "To include them, set FORGE_SAMPLES as tests/forge_samples.py describes."


def sample(name):
    """A file in the folder that FORGE_SAMPLES names. The test is skipped if that is not set.

    The folder holds `gitlab-openapi-subset.json`, which is GitLab's OpenAPI file cut down to the
    routes that we use, and a captured `payloads/NAME.json` for each name in
    tests/handlers/webhooks/payloads.py.
    """
    if not (folder := os.environ.get("FORGE_SAMPLES")):
        pytest.skip(HOW_TO_INCLUDE)
    return Path(folder, name).read_bytes()
