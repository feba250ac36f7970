"""GitHub may refuse a token for its first seconds, in words that otherwise mean "no"."""

import pytest

from bot.forges.errors import TransientError
from bot.forges.github import auth
from bot.forges.values import User
from tests.bot.forges.conftest import active_repositories
from tests.fakes.forges import only_on
from tests.marks import slow_except

pytestmark = only_on("github")

USES = {
    "config": lambda client, pull, _: client.read_file(".testwright.toml") == b"max_tests = 3\n",
    "access": lambda client, pull, _: client.can_write(pull.author),
    "git": lambda client, pull, folder: client.checkout(pull, folder).head == pull.head,
}


@pytest.mark.parametrize("status", slow_except([401, 403, 404], 404))
def test_a_token_that_is_refused_at_first_is_waited_for(forge, host, repo, pull, tmp_path, status):
    forge.lag_tokens(0.2, status)

    for name, use in USES.items():
        minted = forge.count("token")
        assert use(host.open(repo.reference), pull, tmp_path), name
        assert forge.count("token") - minted <= 2
    assert active_repositories(host) == [repo.reference]


def test_a_token_that_never_works_is_not_read_as_a_no(forge, client, monkeypatch):
    monkeypatch.setattr(auth, "_NEW_FOR_SECONDS", 0.5)
    forge.lag_tokens(3600, 404)

    with pytest.raises(TransientError, match="new token"):
        client.read_file(".testwright.toml")
    with pytest.raises(TransientError, match="new token"):
        client.can_write(User(id=forge.user_id("dev"), login="dev"))
