"""Files that use every key of the release must still mean what they meant to it."""

import json
from pathlib import Path

from pydantic import SecretStr

from bot.settings import load_settings, variables
from bot.settings.repository import parse_config
from tests.released.saved import VERSION_1, assert_whole, dumped

CONFIG = VERSION_1 / "config"


def plain(value):
    match value:
        case SecretStr():
            return value.get_secret_value()
        case Path():
            return str(value)
        case frozenset():
            return sorted(value)
        case tuple():
            return list(value)
    return value


def test_a_repositorys_config_keeps_every_key():
    config = parse_config((CONFIG / "testwright.toml").read_bytes())

    assert_whole(json.loads((CONFIG / "testwright.expected.json").read_bytes()), dumped(config))


def test_an_operators_env_file_keeps_every_setting():
    settings = load_settings(CONFIG / "operator.env")
    values = {variable: plain(getattr(settings, name)) for variable, name in variables().items()}

    assert_whole(json.loads((CONFIG / "operator.expected.json").read_bytes()), values)
