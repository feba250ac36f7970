"""Two hundred events over twenty pull requests and three workers, with faults throughout.

The seed fixes the events and the faults. How they interleave with the workers is left to chance.
"""

import os
import random
import re
import signal
import time
from collections import Counter

import pytest

from tests.fakes.forges import wait_for
from tests.repos import git
from tests.scenarios.scripted import TESTS
from tests.scenarios.world import open_world, posts, reply_to, shop

SEED = int(os.environ.get("STORM_SEED", "1"))
EVENTS, PULLS, WORKERS = 200, 20, 3


class Storm:
    def __init__(self, world):
        self.world, self.random = world, random.Random(SEED)
        self.repos = [world.repo(forge) for forge in world.forges.values() for _ in range(2)]
        self.pulls, self.commands, self.late = [], [], []
        self.pushed, self.faults = [], Counter()

    def event(self, number):
        if number < PULLS:
            repo = self.repos[number % len(self.repos)]
            with_webhook = self.random.choice([self.deliver] * 4 + [self.lose, self.delay])
            with_webhook(repo.forge, lambda: self.open(repo, number))
            return
        pull = self.random.choice(self.pulls)
        act = self.random.choice([self.push] * 3 + [self.touch] + [self.command] * 4)
        how = self.random.choice([self.deliver] * 5 + [self.lose, self.delay, self.repeat])
        how(pull.forge, lambda: act(pull, number))

    def open(self, repo, number):
        self.pulls.append(repo.open_pull(shop(**{f"f{number}": number})))

    def push(self, pull, number):
        self.pushed.append((pull, pull.push(shop(**{f"f{number}": number, f"g{number}": 1}))))

    def touch(self, pull, number):
        self.pushed.append((pull, pull.push({"README.md": f"{number}\n"})))

    def command(self, pull, number):
        by, text = self.random.choice(
            [("maintainer", "/approve-tests")] * 4
            + [("maintainer", "/approve-tests 1"), ("maintainer", "/reject-tests")]
            + [("stranger", "/approve-tests"), ("dev", f"/generate-tests {number}")]
        )
        self.commands.append((pull, pull.comment(text, by=by)))

    def deliver(self, _, act):
        act()

    def lose(self, forge, act):
        forge.webhooks.hold()
        act()
        return forge.webhooks.drop()

    def delay(self, forge, act):
        self.late += [(forge, delivery) for delivery in self.lose(forge, act)]

    def repeat(self, forge, act):
        forge.webhooks.hold()
        act()
        forge.webhooks.release(repeat=3)

    def fault(self):
        forge, service = self.random.choice(list(self.world.forges.values())), self.world.service
        operation = self.random.choice(["post", "edit", "push", "fetch", "read"])
        victim = self.random.choice(["commands", "approvals", "reviews-1", "reviews-2"])
        faults = {
            "5xx after": lambda: forge.fail(operation, after_write=True),
            "5xx before": lambda: forge.fail(operation, 503),
            "rate limit": lambda: forge.rate_limit(operation),
            "token": forge.expire_tokens,
            "kill": lambda: service.signal(signal.SIGKILL, victim),
            "redis": lambda: (service.redis.kill(), service.redis.start()),
            "reversed": self.deliver_late,
        }
        (name,) = self.random.choices(list(faults), [4, 2, 2, 1, 2, 1, 2])
        self.faults[name] += 1
        faults[name]()

    def deliver_late(self):
        while self.late:
            forge, delivery = self.late.pop()
            forge.webhooks.send(delivery)


@pytest.mark.slow
def test_under_faults_nothing_is_lost_nothing_is_doubled_and_no_push_is_wrong(tmp_path):
    with open_world(tmp_path, WORKERS, lease_seconds=4, max_dollars_per_day=1000) as world:
        storm = Storm(world)
        for number in range(EVENTS):
            storm.event(number)
            if storm.random.random() < 0.3:
                storm.fault()
            # Keeps the events from running so far ahead that no approval ever meets its review.
            wait_for(lambda: len(world.service.store.ledger.due()) < 6)
            time.sleep(0.02)
        storm.deliver_late()
        world.settle()
        for repo in storm.repos:
            world.sweep(repo)

        assert len(storm.faults) == 7
        assert world.service.events("lease_expired")
        assert not world.service.events("job_failed") + world.service.events("job_abandoned")
        for pull in storm.pulls:
            commands = [note for on, note in storm.commands if on is pull]
            check_nothing_lost(world, pull, commands)
            check_nothing_doubled(world, pull)
            check_commits(pull, commands)
        for pull, commit in storm.pushed:
            git(pull.repo.folder, "merge-base", "--is-ancestor", commit, pull.branch)
        assert sum(len(pull.bot_commits) for pull in storm.pulls) >= 5


def check_nothing_lost(world, pull, commands):
    last_human = [commit for by, commit in pull.repo.pushers[pull.branch] if by == "dev"][-1]
    seen = world.script.calls(pull, "review") + world.script.calls(pull, "prove")
    assert last_human in [call["head"] for call in seen]
    state = world.service.store.pulls.load(f"{pull.repo.reference.key}/{pull.number}")
    assert (state.asks, state.publication) == ([], None)
    for note in commands:
        if note.body.startswith("/generate"):
            # Its answer is a reply, or a review that is newer than it.
            assert max(post.id for post in pull.bot_notes) > note.id
        else:
            assert reply_to(pull, note)
    for review in posts(pull, "review"):
        assert pull.head[:7] in review.body


def check_nothing_doubled(world, pull):
    names = [re.search(r"testwright:\w+ (\S+) -->", note.body)[1] for note in pull.bot_notes]
    assert len(names) == len(set(names))
    assert len(posts(pull, "review")) <= 1
    paid = [call["key"] for call in world.script.calls(pull, "generate")]
    assert len(paid) == len(set(paid))


def check_commits(pull, commands):
    """Each is one writer's approval, adds only tests, and its tests hold on its parent."""
    approvals = [n for n in commands if n.body.startswith("/approve") and n.author == "maintainer"]
    replies = [reply_to(pull, note) for note in approvals]
    claimed = [found[1] for r in replies if (found := re.match(r"Committed .* as (\w+)", r))]
    assert sorted(claimed) == sorted(pull.bot_commits)
    for commit in pull.bot_commits:
        assert git(pull.repo.folder, "diff", "--name-only", f"{commit}^", commit) == TESTS
        diff = git(pull.repo.folder, "diff", f"{commit}^", commit)
        assert not re.search(r"^-(?!--)", diff, re.MULTILINE)
        added = re.findall(r"^\+    assert shop\.(\w+)\(\) == (\d+)", diff, re.MULTILINE)
        code = pull.repo.read("shop.py", commit).decode()
        assert added
        assert all(f"def {name}(): return {value}\n" in code for name, value in added)
