import json
import re
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from handlers.cli.app import build_app

ROOT = Path(__file__).parents[2]


def started_commands():
    with_defaults = re.sub(r"\$\{\w+:-([^${}]*)\}", r"\1", (ROOT / "compose.yaml").read_text())
    services = yaml.safe_load(with_defaults)["services"].values()
    image = re.search(r"^CMD (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    return [json.loads(image[1]), *(each["command"] for each in services if "build" in each)]


@pytest.mark.parametrize("words", started_commands(), ids=" ".join)
def test_what_a_container_starts_is_a_valid_command(words):
    name, *arguments = words
    command = get_command(build_app((name,))).commands[name]

    assert command.make_context(name, arguments).args == []


def test_the_image_has_a_current_node_and_can_sign_commits():
    text = (ROOT / "Dockerfile").read_text()
    assert int(re.search(r"^FROM node:(\d+)-", text, re.MULTILINE)[1]) >= 24
    assert "openssh-client" in text and "nodejs" not in text
