"""Random pushes, force-pushes and commands on both forges, with faults throughout.

The seed fixes the events and the faults. How they interleave with the workers is left to chance,
so the bot's words are judged afterwards, against the branch's history (`tests/scenarios/truth.py`).
"""

import os
import random
import re
import signal
import time
from collections import Counter, defaultdict

import pytest

from bot.store.keys import key
from tests.fakes.forges import wait_for
from tests.scenarios.scripted import TESTS
from tests.scenarios.truth import Conversation
from tests.scenarios.world import force_push, open_world, posts, shop

SEED = int(os.environ.get("STORM_SEED", "1"))
EVENTS, PULLS, WORKERS = 130, 10, 3


class Storm:
    def __init__(self, world):
        self.world, self.random = world, random.Random(SEED)
        self.repos = [world.repo(forge) for forge in world.forges.values() for _ in range(2)]
        self.pulls, self.commands, self.late = [], [], []
        self.code, self.faults = defaultdict(dict), Counter()

    def event(self, number):
        if number < PULLS:
            repo = self.repos[number % len(self.repos)]
            with_webhook = self.random.choice([self.deliver] * 4 + [self.lose, self.delay])
            with_webhook(repo.forge, lambda: self.open(repo, number))
            return
        pull = self.random.choice(self.pulls)
        acts = [self.push, self.touch, self.drop_our_commits, self.squash, self.command]
        (act,) = self.random.choices(acts, [4, 1, 3, 1, 11])
        how = self.random.choice([self.deliver] * 7 + [self.lose, self.delay, self.repeat])
        how(pull.forge, lambda: act(pull, number))

    def open(self, repo, number):
        code = {f"{letter}{number}": number for letter in "fg"}
        self.pulls.append(repo.open_pull(shop(**code)))
        self.code[id(self.pulls[-1])] = code

    def push(self, pull, number):
        """A name is never used twice, so a test holds for as long as its function is there."""
        code = self.code[id(pull)]
        if self.random.random() < 0.3:
            del code[next(iter(code))]
        code[f"f{number}"] = number
        pull.push(shop(**code))

    def touch(self, pull, number):
        pull.push({"README.md": f"{number}\n"})

    def drop_our_commits(self, pull, _):
        force_push(pull, "main", shop(**self.code[id(pull)]))

    def squash(self, pull, _):
        # A commit that is rewritten before the bot has heard of its push is the author's own.
        approvals = key("task", f"*|{pull.repo.reference.key}|{pull.number}|*[0-9]")
        wait_for(lambda: not self.world.service.store.redis.keys(approvals))
        with pull.forge.changing():
            tests = pull.repo.read(TESTS, pull.branch)
            force_push(pull, "main", shop(**self.code[id(pull)]) | {TESTS: tests})

    def command(self, pull, number):
        by, text = self.random.choice(
            [("maintainer", f"/approve-tests {numbers}") for numbers in ("", "1", "2")] * 3
            + [("maintainer", "/reject-tests"), ("stranger", "/approve-tests")]
            + [("dev", f"/generate-tests {number}")]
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
        pull = self.random.choice(self.pulls)
        trouble = self.random.choice(["outage", "cap", "registry", None])
        faults = {
            "5xx after": lambda: forge.fail(operation, after_write=True),
            "5xx before": lambda: forge.fail(operation, 503),
            "rate limit": lambda: forge.rate_limit(operation),
            "token": forge.expire_tokens,
            "kill": lambda: service.signal(signal.SIGKILL, victim),
            "redis": lambda: (service.redis.kill(), service.redis.start()),
            "reversed": self.deliver_late,
            "run": lambda: self.world.script.trouble(pull, trouble),
        }
        (name,) = self.random.choices(list(faults), [4, 2, 2, 2, 2, 2, 2, 4])
        self.faults[name] += 1
        faults[name]()

    def deliver_late(self):
        while self.late:
            forge, delivery = self.late.pop()
            forge.webhooks.send(delivery)


@pytest.mark.slow
def test_under_faults_nothing_proven_is_lost_and_every_reply_is_true_of_the_branch(tmp_path):
    with open_world(tmp_path, WORKERS, lease_seconds=4, max_dollars_per_day=1000) as world:
        storm = Storm(world)
        for number in range(EVENTS):
            storm.event(number)
            if storm.random.random() < 0.35:
                storm.fault()
            # Keeps the events from running so far ahead that no approval ever meets its review.
            wait_for(lambda: len(world.service.store.ledger.due()) < 4)
            time.sleep(0.02)
        storm.deliver_late()
        world.settle()
        for repo in storm.repos:
            world.sweep(repo)
        conversations = [
            Conversation(pull, [note for on, note in storm.commands if on is pull])
            for pull in storm.pulls
        ]
        answers = Counter()
        for conversation in conversations:
            answers.update(conversation.check_replies())
            conversation.check_commits()
            conversation.check_review()

        # With the model down, only a test that was remembered can be offered.
        for pull in storm.pulls:
            world.script.trouble(pull, "outage")
            storm.touch(pull, EVENTS)
        world.settle()
        for conversation in conversations:
            conversation.check_accounted_for(conversation.ever_offered())

        for pull in storm.pulls:
            world.script.trouble(pull, None)
            world.retry_now(pull)
        for conversation in conversations:
            conversation.check_accounted_for(storm.code[id(conversation.pull)])
            conversation.check_review()
            check_nothing_doubled_or_left_half_done(world, conversation.pull)

        assert not world.service.events("job_failed") + world.service.events("job_abandoned")
        assert len(storm.faults) == 8
        assert answers["committed"] >= 5, answers
        assert any(posts(pull, "dropped") for pull in storm.pulls)


def check_nothing_doubled_or_left_half_done(world, pull):
    state = world.service.store.pulls.load(f"{pull.repo.reference.key}/{pull.number}")
    assert (state.asks, state.publication, state.retry) == ([], None, None)
    names = [re.search(r"testwright:(\w+ \S+) -->", note.body)[1] for note in pull.bot_notes]
    assert len(names) == len(set(names))
    series = [name.split()[1] for name in names if name.startswith(("review", "retired"))]
    assert len(series) == len(set(series))
    paid = [call["key"] for call in world.script.calls(pull, "generate")]
    assert len(paid) == len(set(paid))
