from datetime import UTC, datetime

import pytest

from bot.forges.registry import open_hosts
from tests.fakes.forges import forge

__all__ = ["forge"]

SHOP = "".join(f"line_{number} = {number}\n" for number in range(1, 31))


def active_repositories(host):
    return list(host.activity(datetime(2001, 1, 1, tzinfo=UTC), lambda _: True))


@pytest.fixture
def repo(forge):
    return forge.create_repo("acme/shop", {"shop.py": SHOP, ".testwright.toml": "max_tests = 3\n"})


@pytest.fixture
def pr(repo):
    changed = SHOP.replace("line_10 = 10\n", "added = 0\nline_10 = 'ten'\n")
    return repo.open_pull({"shop.py": changed}, title="Spell ten", branch="fix/größe#1")


@pytest.fixture
def host(forge):
    return open_hosts(forge.settings())[forge.name]


@pytest.fixture
def client(host, repo):
    return host.open(repo.reference)


@pytest.fixture
def pull(client, pr):
    return client.pull(pr.number)
