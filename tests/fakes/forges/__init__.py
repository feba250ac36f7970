"""Stateful stand-ins for GitHub and GitLab, with one interface for tests.

Each serves its API and git on loopback, over real bare repositories. A webhook is delivered before
the call that caused it returns, so an echo always beats the answer to the bot's own write.
"""

import time

import pytest

from tests.fakes.forges.github import FakeGitHub
from tests.fakes.forges.gitlab import FakeGitLab

FAKES = {"github": FakeGitHub, "gitlab": FakeGitLab}


@pytest.fixture(params=FAKES)
def forge(request, tmp_path_factory):
    with FAKES[request.param](tmp_path_factory.mktemp(request.param)) as fake:
        yield fake


def only_on(name):
    return pytest.mark.parametrize("forge", [name], indirect=True)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} seconds"
        time.sleep(0.1)
    return found
