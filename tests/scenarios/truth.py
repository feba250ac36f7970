"""What the bot said on a pull request, judged by git and by the posts alone.

A test is known by the name of the function that it is about. Nothing here reads the bot's records.
"""

import re

from tests.repos import git
from tests.scenarios.scripted import TESTS
from tests.scenarios.world import posts, reply_to

_ROW = re.compile(r"^\| (\d+) \| `test_(\w+)`", re.MULTILINE)
_SERIES = re.compile(r"testwright:(?:review|retired) ([\w-]+) -->")


class Conversation:
    def __init__(self, pull, commands):
        self.pull, self._commands = pull, commands
        self._rejected, self._claimed = set(), []

    def check_replies(self):
        """Returns what kind of answer each writer's approval or rejection got."""
        answered = []
        for note in self._commands:
            if note.body.startswith("/generate"):
                # Its answer is a reply, or a review that is newer than it.
                assert max(post.id for post in self.pull.bot_notes) > note.id
            elif note.author == "maintainer":
                answered.append((note, self._reply(note)))
        # A lost webhook delays a command, so an earlier one may be told of a later rejection.
        answered.sort(key=lambda pair: pair[1].id)
        for note in posts(self.pull, "dropped"):
            commit = re.search(r"`(\w+)`", note.body)[1]
            assert not self._has(note.commit, commit), note.body
        return [self._check_reply(note, reply) for note, reply in answered]

    def _check_reply(self, note, reply):
        """A reply must be true of some head between the command and itself."""
        text, heads = reply.body, self._heads()
        between = heads[heads.index(note.commit) : heads.index(reply.commit) + 1]
        review = next((post for post in self._reviews()[::-1] if post.id < note.id), None)
        shown = self._shown(review) if review else {}
        numbers = [int(number) for number in note.body.split()[1:]] or shown
        meant = {shown.get(number) for number in numbers}
        facts = (note.body, text, shown)
        if found := re.match(r"Committed (\d+) tests? as (\w+)", text):
            commit = found[2]
            self._claimed.append(commit)
            added = self._tests(commit) - self._tests(f"{commit}^")
            assert commit in between, facts
            assert len(added) == int(found[1]), facts
            assert added <= meant - self._rejected <= self._tests(commit), facts
            return "committed"
        if text.startswith("The approved tests are already"):
            commits = re.findall(r"\b[0-9a-f]{40}\b", text)
            assert any(
                meant <= self._tests(head) and all(self._has(head, each) for each in commits)
                for head in between
            ), facts
            return "already there"
        if found := re.match(r"Rejected (\d+)", text):
            possible = [meant - self._tests(head) - self._rejected for head in between]
            assert int(found[1]) in map(len, possible), facts
            self._rejected |= next(each for each in possible if len(each) == int(found[1]))
            return "rejected"
        if "were rejected" in text:
            assert meant & self._rejected, facts
        elif found := re.search(r"do not all hold on `(\w+)`", text):
            assert meant - self._functions(found[1]), facts
        elif "the review has no test" in text:
            assert None in meant, facts
        elif "older than the current review" in text:
            assert any(note.id < post.id < reply.id for post in self._reviews()), facts
        elif "No tests are on offer" in text:
            assert not review or not _ROW.search(review.body), facts
        elif "the branch moved just before" in text:
            assert len(between) > 1, facts
        else:
            assert "could not be checked" in text or "The registry is down" in text, facts
        return "refused"

    def check_commits(self):
        """Each is one approval's, adds only tests that hold, and overwrote nobody's push."""
        folder, heads = self.pull.repo.folder, self._heads()
        assert len(self._claimed) == len(set(self._claimed))
        for commit in self.pull.bot_commits:
            # One whose answer was lost may have been dropped before the bot could find it.
            assert commit in self._claimed or not self._has(self.pull.head, commit)
            assert git(folder, "rev-parse", f"{commit}^") == heads[heads.index(commit) - 1]
            assert git(folder, "diff", "--name-only", f"{commit}^", commit) == TESTS
            assert not re.search(r"(?m)^-(?!--)", git(folder, "diff", f"{commit}^", commit))
            assert self._tests(commit) - self._tests(f"{commit}^") <= self._functions(commit)

    def check_review(self):
        """What it offers holds and is not on the branch, and what it calls committed is."""
        assert len(posts(self.pull, "review")) <= 1
        review, head = self._reviews()[-1:], self.pull.head
        if not review:
            return
        body, shown = review[0].body, self._shown(review[0])
        committed = {shown[number] for number in _numbers(body, "committed")}
        if "Approved and committed" in body:
            committed = set(shown.values())
        assert committed <= self._tests(head), body
        if "did not finish" not in body:
            assert self._on_offer() <= self._functions(head) - self._tests(head), body

    def check_accounted_for(self, names):
        """Each of these tests that still holds is on the branch, on offer, or was rejected."""
        head = self.pull.head
        kept = self._tests(head) | self._on_offer() | self._rejected
        assert set(names) & self._functions(head) <= kept, [n.body for n in self.pull.notes]

    def ever_offered(self):
        return {name for review in self._reviews() for name in self._shown(review).values()}

    def _on_offer(self):
        body = "".join(review.body for review in posts(self.pull, "review"))
        decided = _numbers(body, "committed") + _numbers(body, "rejected")
        return {name for number, name in _ROW.findall(body) if int(number) not in decided}

    def _reply(self, note):
        body = reply_to(self.pull, note)
        return next(post for post in self.pull.bot_notes if post.body == body)

    def _reviews(self):
        return [note for note in self.pull.bot_notes if _SERIES.search(note.body)]

    def _shown(self, review):
        """Its tests by number, as it was first sent, whatever it has shrunk to since."""
        marker = f"testwright:review {_SERIES.search(review.body)[1]} -->"
        sent = (call.body["body"] for call in self.pull.forge.calls if call.operation == "post")
        first = next(body for body in sent if marker in body)
        return {int(number): name for number, name in _ROW.findall(first)}

    def _heads(self):
        return [commit for _, commit in self.pull.repo.pushers[self.pull.branch]]

    def _has(self, head, commit):
        return f"\n{commit}" in "\n" + git(self.pull.repo.folder, "rev-list", head)

    def _tests(self, commit):
        return self._names(r"def test_(\w+)", TESTS, commit)

    def _functions(self, commit):
        return self._names(r"def (\w+)", "shop.py", commit)

    def _names(self, pattern, path, commit):
        return set(re.findall(pattern, (self.pull.repo.read(path, commit) or b"").decode()))


def _numbers(body, fate):
    found = re.search(rf"Tests? ([\d, ]+) (?:is|are) {fate}", body)
    return [int(number) for number in found[1].split(",")] if found else []
