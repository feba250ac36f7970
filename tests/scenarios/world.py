"""Both stand-ins and one service, and the words in which scenarios are written."""

import itertools
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager

from bot.queue.intake import Intake
from bot.queue.tasks import SweepRepository
from bot.store.keys import key
from tests.fakes.forges import FAKES, wait_for
from tests.repos import git
from tests.scenarios.scripted import Script
from tests.scenarios.service import Service

SCRIPTED = "tests.scenarios.scripted"
BOTS = {"github": "formatter[bot]", "gitlab": "project_7_bot_0a1b"}


def shop(*comments, **values):
    """A change that adds one function for each keyword."""
    functions = [f"def {name}(): return {value}" for name, value in values.items()]
    return {"shop.py": "\n".join(["# The shop", *functions, *comments, ""])}


def posts(pull, kind):
    marker = re.compile(rf"^<!-- testwright:{kind} \S+ -->$", re.MULTILINE)
    return [note for note in pull.bot_notes if marker.search(note.body)]


def live_review(pull):
    (review,) = posts(pull, "review")
    return review.body


def reply_to(pull, note):
    marker = re.compile(rf"reply \D*{note.id} -->")
    (reply,) = [each for each in posts(pull, "reply") if marker.search(each.body)]
    return reply.body


def force_push(pull, start, files):
    """As an author does who has not pulled: the branch becomes one new commit on `start`."""
    with pull.forge.changing():
        scratch = f"amended-{pull.forge.next_id()}"
        git(pull.repo.folder, "branch", scratch, start)
        commit = pull.repo.commit(scratch, files, scratch)
        pull.repo.move(pull.branch, commit)
        git(pull.repo.folder, "branch", "-D", scratch)
        return commit


def run_command_in(body, clone):
    """Runs the one shell command that a post holds, as a person would by pasting it."""
    command = re.findall(r"^(`{3,})(?:sh|bash|shell)\n(.*?)\n\1$", body, re.DOTALL | re.MULTILINE)
    subprocess.run(["sh", "-ec", command[-1][1]], cwd=clone, check=True)


class World:
    def __init__(self, forges, service, script):
        self.forges, self.service, self.script = forges, service, script
        self._names = itertools.count(1)

    def repo(self, forge, config=None, files=None, owner="acme"):
        base = shop() | ({".testwright.toml": config} if config else {}) | (files or {})
        return forge.create_repo(f"{owner}/shop-{next(self._names)}", base)

    def open(self, forge, files=None, *, config=None, **options):
        """A pull request in a new repository, once the service has dealt with it."""
        pull = self.repo(forge, config).open_pull(files or shop(total=1), **options)
        self.settle()
        return pull

    def open_held(self, repo, files=None):
        """A pull request whose run waits in the pipeline until it is released."""
        repo.forge.webhooks.hold()
        pull = repo.open_pull(files or shop(total=1))
        self.script.hold(pull)
        repo.forge.webhooks.release()
        wait_for(lambda: self.script.calls(pull, "judge"))
        return pull

    def push(self, pull, files, **options):
        pull.push(files, **options)
        self.settle()

    def command(self, pull, text, by="maintainer"):
        """The bot's reply."""
        note = pull.comment(text, by=by)
        self.settle()
        return reply_to(pull, note)

    def sweep(self, repo):
        intake = Intake(self.service.settings, self.service.store)
        intake.submit(SweepRepository(repository=repo.reference))
        self.settle()

    def expire_leases(self):
        """Spares a scenario the wait for a silent worker's lease to run out."""
        for task in self.service.store.ledger.leases():
            self.service.store.redis.zadd(key("leases"), {task: 0}, xx=True)

    def kill_workers(self):
        self.service.kill_workers()
        time.sleep(0.2)
        self.expire_leases()

    def settle(self):
        """Until no work is owed but the runs that wait for an outage or a cap to end."""
        redis = self.service.store.redis

        def is_idle():
            owed = {name.decode() for name in redis.keys(key("task", "*"))}
            return owed <= {key("task", task) for task in self.retries()}

        wait_for(is_idle, 600)

    def retries(self):
        """For each run that is to be repeated later, the seconds until then."""
        waiting = self.service.store.redis.zrangebyscore(
            key("due"), time.time(), "+inf", withscores=True
        )
        return {task.decode(): at - time.time() for task, at in waiting if task.endswith(b"|retry")}

    def retry_now(self, pull):
        """Spares a scenario the wait for a run's repetition. Returns that wait, or None."""
        task = f"reviews|{pull.repo.reference.key}|{pull.number}|retry"
        seconds = self.retries().get(task)
        self.service.store.redis.zadd(key("due"), {task: 0}, xx=True)
        self.settle()
        return seconds

    def generations(self, pull):
        return len(self.script.calls(pull, "generate"))

    def runs(self, pull):
        return len(self.script.calls(pull, "review"))


@contextmanager
def open_world(folder, workers=2, *, module=SCRIPTED, env=(), own_redis=False, **settings):
    with ExitStack() as stack:
        forges = {name: stack.enter_context(fake(folder / name)) for name, fake in FAKES.items()}
        script = Script(folder)
        env = dict(env) | script.env
        env |= {f"TESTWRIGHT_{name.upper()}": str(v) for name, v in settings.items()}
        for forge in forges.values():
            env |= forge.env
        service = Service(env, folder, workers, module=module, own_redis=own_redis)
        stack.enter_context(service)
        for forge in forges.values():
            forge.send_webhooks_to(service.url)
        service.wait_idle()
        yield World(forges, service, script)
