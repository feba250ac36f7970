"""The real service around a scripted pipeline, for scenarios that are about the conversation.

For each line `def NAME(): return VALUE` that a change adds, it offers one test. It uses the stored
replies, the allowance and the checkpoint as the real pipeline does. A comment in the change steers
it: `# finding`, `# long`, `# crash`, `# die`, `# stall`, `# late` or `# says TEXT`.
`Script.trouble` makes its runs go wrong for a while, whatever the change.
`scripted_changes.py` adds findings and updates for the functions that a change alters.
"""

import difflib
import hashlib
import json
import os
import re
import signal
import sys
import time
from pathlib import Path

from bot.jobs.context import Pipeline
from bot.settings import load_settings
from bot.values.proposal import Candidate, Insertion, OfferedTest, Proposal, ProposedFile
from bot.values.results import Cost, Outcome, RunResult, RunWarning, TestEntry, WarningKind
from gates.errors import ExplainedError
from gates.judge.verdicts import Gate, OnBase
from gates.repo.git import git
from handlers import service
from tests.scenarios.scripted_changes import amend, proven_updates, read, weakenings

TESTS = "tests/test_shop.py"
PRICE = 0.25


class Script:
    """The tests' side: what the pipeline was asked, and a way to keep it waiting."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {"SCRIPT_FOLDER": str(folder)}

    def calls(self, pull, kind):
        path = self.folder / f"{self._name(pull)}.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [call for call in map(json.loads, lines) if call["kind"] == kind]

    def hold(self, pull):
        (self.folder / f"{self._name(pull)}.hold").touch()

    def release(self, pull):
        (self.folder / f"{self._name(pull)}.hold").unlink()

    def trouble(self, pull, kind):
        """`outage` or `cap` at the model, `registry` before any test is run, `error`, or None."""
        draft = self.folder / f"{self._name(pull)}.draft"
        draft.write_text(kind or "")
        draft.replace(draft.with_suffix(".trouble"))

    def _name(self, pull):
        return f"{pull.repo.reference.key}-pull-{pull.number}"


def review(request, resources):
    added = _added(request)
    digest = hashlib.sha256(added.encode()).hexdigest()
    _note(
        request,
        "review",
        guidance=request.guidance,
        config=request.config.model_dump(),
        is_asked_for=request.is_asked_for,
        is_for_authors=resources.is_for_authors,
    )
    (resources.settings.data_dir / "work" / resources.recorder.run_id).mkdir(parents=True)
    functions = re.findall(r"^def (\w+)\(\): return (\d+)", added, re.MULTILINE)
    details = {"change_digest": digest}
    if not functions:
        details["warnings"] = weakenings(request)
        return _result(request, resources, Outcome.NOTHING_TO_TEST, "No code changed.", **details)
    trouble = _trouble(request)
    if trouble == "error":
        raise ExplainedError("The key was refused.", operator_advice="Check the secret drawer.")
    if trouble == "registry":
        return _registry_is_down(request, resources)
    if request.earlier_change == digest:
        sources = [test.alone.source for test in request.earlier]
        details["warnings"] = request.earlier_result.warnings
    elif trouble:
        sources = [test.alone.source for test in request.earlier if _holds(request, test)]
        details["retry_after"] = trouble
        if not sources:
            outcome = Outcome.FAILED if trouble == "outage" else Outcome.SKIPPED
            return _result(request, resources, outcome, "The model is out of reach.", **details)
    else:
        key = hashlib.sha256(f"{digest} {request.guidance}".encode()).hexdigest()
        if resources.replies.get(key) is None:
            if cap := resources.allowance.reserve(PRICE):
                return _result(request, resources, Outcome.SKIPPED, f"Stopped by {cap}.")
            resources.replies.put(key, "paid for")
            _note(request, "generate", key=key)
            resources.allowance.settle(PRICE, PRICE)
            details["cost"] = Cost(calls=1, dollars=PRICE)
        padding = f"    # {'x' * 80}\n" * 300 if "# long" in added else ""
        sources = [
            f"def test_{name}():\n{padding}    assert shop.{name}() == {value}\n"
            for name, value in functions
        ]
        details["warnings"] = _findings(added)
    _misbehave(request, resources, added)
    sources, more = amend(request, sources, details.get("warnings", ()))
    details |= more
    present = read(request, TESTS)
    sources = [s for s in sources if s not in present and _print(s) not in request.declined]
    if not sources:
        return _result(request, resources, Outcome.ALREADY_TESTED, "All is guarded.", **details)
    return _proposed(request, resources, sources, **details)


def prove_again(request, tests, resources):
    _note(request, "prove")
    if _trouble(request) == "registry":
        return _registry_is_down(request, resources)
    _misbehave(request, resources, "")
    for test in tests:
        if not _holds(request, test):
            lost = TestEntry(
                file=TESTS, name=test.name, accepted=False, gate=Gate.PASSES, reason="It fails."
            )
            return _result(request, resources, Outcome.ALL_REJECTED, "It fails.", tests=(lost,))
    return _proposed(request, resources, [test.alone.source for test in tests])


def prove_updates_again(request, updates, resources):
    _note(request, "prove")
    if proven := proven_updates(request, updates):
        return _result(request, resources, Outcome.PROPOSED, "Proven.", **proven)
    return _result(request, resources, Outcome.ALL_REJECTED, "An updated test fails.")


def _trouble(request):
    path = _path(request, "trouble")
    return path.read_text() if path.exists() else ""


def _registry_is_down(request, resources):
    reason = "The registry is down."
    return _result(request, resources, Outcome.FAILED, reason, retry_after="outage")


def _holds(request, test):
    """It passes, and the branch does not have it already."""
    name, value = re.search(r"shop\.(\w+)\(\) == (\d+)", test.alone.source).groups()
    passes = f"def {name}(): return {value}\n" in read(request, "shop.py")
    return passes and test.alone.source not in read(request, TESTS)


def _misbehave(request, resources, added):
    with resources.recorder.step("judge"):
        _note(request, "judge")
        while _path(request, "hold").exists():
            resources.checkpoint()
            time.sleep(0.05)
        if "# late" in added:
            time.sleep(resources.deadline.seconds_left + 0.3)
            resources.checkpoint()
        if "# stall" in added:
            time.sleep(3600)
        if "# die" in added:
            os.kill(os.getpid(), signal.SIGKILL)
        if "# crash" in added:
            raise RuntimeError("scripted crash")


def _findings(added):
    texts = ["`total()` may be off by one."] if "# finding" in added else []
    texts += [json.loads(said) for said in re.findall(r"# says (.*)", added)]
    kind = WarningKind.POSSIBLE_BUG
    return tuple(
        RunWarning(kind=kind, text=text, path="shop.py", line=2, reproduction=text)
        for text in texts
    )


def _proposed(request, resources, sources, **details):
    old = read(request, TESTS)
    addition = ("" if old else "import shop\n") + "".join(f"\n\n{source}" for source in sources)
    names = (f"a/{TESTS}" if old else "/dev/null", f"b/{TESTS}")
    patch = difflib.unified_diff(old.splitlines(True), (old + addition).splitlines(True), *names)
    tests = tuple(
        OfferedTest(
            number=number,
            file=TESTS,
            name=re.match(r"def (\w+)", source)[1],
            on_base=OnBase.FAILS,
            catches=(),
            fingerprint=_print(source),
            alone=Candidate(target="shop.py", source=source),
        )
        for number, source in enumerate(sources, 1)
    )
    file = ProposedFile(
        path=TESTS,
        content=(old + addition).encode(),
        is_new=not old,
        insertions=(Insertion(after_line=old.count("\n"), text=addition),),
    )
    subject = request.config.commit_message or "test: cover shop"
    proposal = Proposal(
        head=request.head,
        message="\n\n".join(filter(None, [subject, "\n".join(request.config.commit_trailers)])),
        files=(file,),
        tests=tests,
        patch="".join(patch).encode(),
    )
    return _result(request, resources, Outcome.PROPOSED, "Proven.", proposal=proposal, **details)


def _result(request, resources, outcome, reason, **details):
    recorder = resources.recorder
    return RunResult(
        run_id=recorder.run_id,
        outcome=outcome,
        reason=reason,
        head=request.head,
        seconds=recorder.seconds,
        **details,
    )


def _added(request):
    diff = git(request.repo, "diff", f"{request.base}...{request.head}", "--", "shop.py").decode()
    return "".join(line[1:] for line in diff.splitlines(True)[4:] if line.startswith("+"))


def _print(source):
    return hashlib.sha256(source.encode()).hexdigest()


def _path(request, suffix):
    return Path(os.environ["SCRIPT_FOLDER"], f"{request.repository}-{request.scope}.{suffix}")


def _note(request, kind, **facts):
    with _path(request, "jsonl").open("a") as file:
        file.write(json.dumps({"kind": kind, "head": request.head, "pid": os.getpid(), **facts}))
        file.write("\n")


if __name__ == "__main__":
    pipeline = Pipeline(review, prove_again, prove_updates_again)
    workers = service.Workers(int(sys.argv[-1]), pipeline=pipeline)
    if sys.argv[1] == "serve":
        service.serve(load_settings(), "127.0.0.1", 0, workers)
    else:
        service.run_workers(load_settings(), workers)
