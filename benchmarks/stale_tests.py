"""Real changes that break tests on purpose, and accidental breaks, with replies from the relay.

python -m benchmarks.stale_tests WORK [CASE...]

A prompt with no reply is left in WORK/replies. Answer it in ID.reply.txt, and run this again.
"""

import argparse
import json
import os
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from benchmarks import make_case
from benchmarks.corpus import CASES, FOLDER, clean_environment
from benchmarks.model_relay import Json, Relay, unanswered
from benchmarks.plain import print_row
from bot.pipeline.context import Context
from bot.pipeline.result import carry_out
from bot.pipeline.reviewing import Steps, review_steps
from bot.pipeline.sandbox import open_sandbox
from bot.pipeline.writing import Candidates
from bot.settings import Settings
from bot.settings.repository import RepoConfig
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult, WarningKind
from gates.repo.git import git


def _listed(name: str) -> list[Any]:
    return list(json.loads((FOLDER / name).read_bytes()))


STALE = {
    c["name"]: c for c in (*CASES.values(), *_listed("stale.json")) if c.get("broken_by_change")
}
ACCIDENTS = {case["name"]: case for case in _listed("accidents.json")}


class _Relay(Relay):
    """It never waits, and notes whether a prompt went unanswered."""

    patience = 0
    is_waiting = False

    def reply_to(self, name: str) -> Json | None:
        reply = super().reply_to(name)
        _Relay.is_waiting |= reply is None
        return reply

    def log_message(self, *_: object) -> None:
        pass


def _build(name: str, repo: Path) -> None:
    if name in STALE:
        make_case.build(STALE[name], repo, oracle=True)
        return
    case = ACCIDENTS[name]
    make_case.build(case | {"head": case["base"], "source": []}, repo, oracle=False)
    path = repo / case["path"]
    if path.read_text().count(case["old"]) != 1:
        raise SystemExit(f"{name}: {case['path']} does not hold the old text exactly once")
    path.write_text(path.read_text().replace(case["old"], case["new"]))
    make_case.commit(repo, case["title"])


def _review(name: str, repo: Path, settings: Settings, generator: str) -> RunResult:
    """A whole review, but for the writing of new tests."""
    case = (STALE | ACCIDENTS)[name]
    request = Request(
        repo=repo,
        base="main",
        repository=f"local:{repo}",
        title=case["title"],
        description=case.get("description", ""),
        generator=generator,
        config=RepoConfig(dependencies=case.get("dependencies", ())),
    )
    context = Context(request, Resources(settings, open_sandbox(settings), Recorder()))
    return carry_out(context, review_steps(context, Steps(write=lambda *_: Candidates())))


def _count(result: RunResult, kind: WarningKind) -> int:
    return sum(warning.kind is kind for warning in result.warnings)


def _judge(name: str, work: Path, settings: Settings) -> dict[str, Any]:
    repo, edits = work / "repos" / name, work / "edits"
    if not repo.exists():
        _build(name, repo)
    git(repo, "restore", ".")
    _Relay.is_waiting = False
    result = _review(name, repo, settings, "claude")
    (edits / f"{name}.json").write_text(result.model_dump_json(indent=2))
    broken = _count(result, WarningKind.BREAKS_EXISTING_TEST)
    row = {"broken": broken, "updates": len(result.updates), "red": broken, "weakened": 0}
    if result.outcome is Outcome.FAILED or not broken:
        return row | {"verdict": f"not measured: {result.reason}"}
    if _Relay.is_waiting:
        return row | {"verdict": "waiting"}
    if name in ACCIDENTS:
        return row | {"verdict": "WRONG" if result.updates else "right"}
    files = {w.path or "." for w in result.warnings if w.kind is WarningKind.BREAKS_EXISTING_TEST}
    theirs = git(repo, "diff", "change", "maintainers", "--", *files)
    (edits / f"{name}.maintainers.diff").write_bytes(theirs)
    if proposal := result.update_proposal:
        (edits / f"{name}.ours.diff").write_bytes(proposal.patch)
        git(repo, "apply", stdin=proposal.patch)
        after = _review(name, repo, settings, "keyless")
        if after.outcome is Outcome.FAILED:
            return row | {"verdict": f"not measured: {after.reason}"}
        row["red"] = _count(after, WarningKind.BREAKS_EXISTING_TEST)
        row["weakened"] = _count(after, WarningKind.WEAKENS_TEST)
    return row | {"verdict": "WRONG" if row["red"] or row["weakened"] else "right"}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", help="by default, all that are not finished")
    args = parser.parse_args()
    if unknown := set(args.cases) - {*STALE, *ACCIDENTS}:
        parser.error(f"no case is named {min(unknown)}; choose from {', '.join(STALE | ACCIDENTS)}")
    work = args.work.resolve()
    _Relay.folder, table = work / "replies", work / "rows.json"
    for folder in (_Relay.folder, work / "edits"):
        folder.mkdir(parents=True, exist_ok=True)
    rows = json.loads(table.read_bytes()) if table.exists() else {}
    finished = {name for name, row in rows.items() if row["verdict"] in ("right", "WRONG")}
    # The settings read the environment, and nothing but the relay may be asked.
    for name in os.environ.keys() - clean_environment(work).keys():
        del os.environ[name]
    with ThreadingHTTPServer(("127.0.0.1", 0), _Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        settings = Settings(
            data_dir=Path(clean_environment(work)["TESTWRIGHT_DATA_DIR"]),
            model_platform="anthropic",
            anthropic_api_key=SecretStr("dummy-relay-key"),
            anthropic_base_url=f"http://127.0.0.1:{relay.server_port}",
        )
        for name in args.cases or [name for name in STALE | ACCIDENTS if name not in finished]:
            rows[name] = _judge(name, work, settings)
            table.write_text(json.dumps(rows, indent=2))
    print_row("Case", "Broken tests", "Updates", "Still red", "Weakened", "Verdict", header=True)
    for name, row in rows.items():
        print_row(name, *row.values())
    for kind, names in (("green and no weaker", STALE), ("given no update", ACCIDENTS)):
        right = sum(rows.get(name, {}).get("verdict") == "right" for name in names)
        print(f"{right} of {len(names)} {kind}")
    print(*(f"Waiting: {prompt}" for prompt in unanswered(_Relay.folder)), sep="\n")


if __name__ == "__main__":
    main()
