from collections import Counter

import pytest

from bot.forges.registry import open_hosts
from bot.jobs.context import Services
from bot.jobs.sweep import sweep_forge
from bot.queue.tasks import SweepForge

# For an installation of this size. GitHub counts GraphQL against a limit of its own, of the same.
GITHUB_HOURLY_LIMIT = 12_500


def sweep(fake, store):
    """The repositories that were found to need a sweep of their own."""
    settings = fake.settings()
    services = Services(settings, store, open_hosts(settings), pipeline=None)
    sweep_forge(services, SweepForge(forge=fake.name))
    return [task.split("|")[1] for task in store.ledger.waiting()]


def test_an_idle_sweep_of_5000_repositories_takes_a_request_for_each_hundred(forge, store):
    forge.create_idle_repos(5000)

    assert sweep(forge, store) == []

    kinds = Counter(call.path.split("/")[-1] for call in forge.calls)
    if forge.name == "gitlab":
        assert kinds == {"projects": 50, "merge_requests": 1}
    else:
        assert kinds == {"installations": 1, "access_tokens": 1, "repositories": 50, "graphql": 50}
        sweeps_an_hour = 3600 / forge.settings().sweep_seconds
        assert kinds.total() * sweeps_an_hour < GITHUB_HOURLY_LIMIT / 10


@pytest.mark.parametrize(
    ("forge", "hides_groups"),
    [("github", False), ("gitlab", False), ("gitlab", True)],
    indirect=["forge"],
)
def test_the_one_repository_with_an_update_is_found_among_idle_ones(forge, store, hides_groups):
    store.last_seen.began()
    forge.hides_groups = hides_groups
    forge.create_idle_repos(8)
    pull = forge.create_repo("acme/shop").open_pull({"shop.py": "x = 1\n"})

    assert sweep(forge, store) == [pull.repo.reference.key]
