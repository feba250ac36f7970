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


class Turn:
    """A run's claim on the processor, which it gives up while it waits for a reply."""

    def __init__(self, free: threading.Semaphore) -> None:
        self._free, self._lock, self._held = free, threading.Lock(), False

    def take(self, *, wait: bool) -> bool:
        with self._lock:
            self._held = self._held or self._free.acquire(blocking=wait)
            return self._held

    def give_up(self) -> None:
        with self._lock:
            if self._held:
                self._free.release()
            self._held = False


def generate(repos: dict[str, Path], work: Path, *, at_once: int, patience: float) -> None:
    """A case is run again until it has ended with every one of its prompts answered."""
    waiting = [name for name in repos if not (work / "runs" / name / FINISHED).exists()]
    free = threading.Semaphore(at_once)
    with ThreadPoolExecutor(max(1, len(waiting))) as pool:
        runs = [pool.submit(_run, n, repos[n], work, Turn(free), patience) for n in waiting]
        for run in runs:
            run.result()


def _run(name: str, repo: Path, work: Path, turn: Turn, wait: float) -> None:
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
            if reply is not None and turn.take(wait=not wait):
                missed.discard(name)
                return reply
            if reply is None and name not in missed:
                print(f"waiting: {replies / name}.prompt.md", flush=True)
                if wait:
                    turn.give_up()
            missed.add(name)
            return None

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), CaseRelay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        turn.take(wait=True)
        try:
            status = _testwright(repo, work, out, server.server_port, wait)
        finally:
            turn.give_up()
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
