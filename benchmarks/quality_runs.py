"""Runs `testwright run` on cases whose model replies come from files, however late they come."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import ThreadingHTTPServer
from pathlib import Path

from benchmarks.corpus import TESTWRIGHT, clean_environment
from benchmarks.model_relay import Json, Relay, read_reply, unanswered

PROJECT = Path(__file__).resolve().parent.parent
FINISHED = "finished"


def generate(repos: dict[str, Path], work: Path, *, at_once: int, patience: float) -> None:
    """A case is run again until it has ended with every one of its prompts answered."""
    waiting = [name for name in repos if not (work / "runs" / name / FINISHED).exists()]
    with ThreadPoolExecutor(at_once) as pool:
        runs = [pool.submit(_run, name, repos[name], work, patience) for name in waiting]
        for run in runs:
            run.result()


def _run(name: str, repo: Path, work: Path, wait: float) -> None:
    replies, out = work / "replies" / name, work / "runs" / name
    for folder in (replies, out):
        folder.mkdir(parents=True, exist_ok=True)
    for stale in unanswered(replies):
        stale.unlink()
    missed: set[str] = set()

    class CaseRelay(Relay):
        folder, patience = replies, wait

        def reply_to(self, name: str) -> Json | None:
            reply = read_reply(replies / name)
            if reply is not None:
                missed.discard(name)
                return reply
            if name not in missed:
                print(f"waiting: {replies / name}.prompt.md", flush=True)
            missed.add(name)
            return None

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), CaseRelay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            status = _testwright(repo, work, out, server.server_port, wait)
        finally:
            server.shutdown()
    if status == 0 and not missed:
        (out / FINISHED).touch()
    ending = "needs replies" if missed else "finished" if status == 0 else f"failed, see {out}"
    print(f"{name}: {ending}", flush=True)


def _testwright(repo: Path, work: Path, out: Path, port: int, wait: float) -> int:
    variables = clean_environment(work) | {
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}",
        "ANTHROPIC_API_KEY": "dummy-relay-key",
        "TESTWRIGHT_MODEL_TIMEOUT_SECONDS": str(int(wait) + 600),
        "TESTWRIGHT_MAX_RUN_SECONDS": str(4 * int(wait) + 3600),
    }
    command = [*TESTWRIGHT, "run", str(repo), "--base", "main"]
    command += ["--generator", "claude", "--out", str(out)]
    with out.with_name(f"{out.name}.log").open("w") as log:
        done = subprocess.run(command, cwd=PROJECT, env=variables, stdout=log, stderr=log)
    return done.returncode
