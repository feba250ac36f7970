"""Results to render."""

from bot.values.proposal import Candidate, Insertion, OfferedTest, Proposal, ProposedFile
from bot.values.results import Cost, MutantCounts, RunResult

HEAD = "a1b2c3d" + "0" * 33


def offered(number, body="assert cost(50) == 0", **fields):
    source = f"def test_{number}():\n    {body}\n"
    defaults = {
        "number": number,
        "file": "tests/test_shop.py",
        "name": f"test_{number}",
        "on_base": "fails" if number == 1 else "passes",
        "catches": ("`>=` → `>` on line 7",),
        "fingerprint": str(number),
        "alone": Candidate(target="shop.py", source=source),
    }
    return OfferedTest(**defaults | fields)


def proposal(*tests, message="test: cover cost"):
    text = "".join(test.alone.source for test in tests)
    path, lines = tests[0].file, text.split("\n")[:-1]
    patch = f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n"
    patch += "".join(f"+{line}\n" for line in lines)
    file = ProposedFile(
        path=path,
        content=text.encode(),
        is_new=True,
        insertions=(Insertion(after_line=0, text=text),),
    )
    return Proposal(head=HEAD, message=message, files=(file,), tests=tests, patch=patch.encode())


def result(outcome="proposed", **fields):
    defaults = {
        "run_id": "20300101-120000-abc123",
        "outcome": outcome,
        "reason": "The reason.",
        "head": HEAD,
        "generator": "claude",
        "mutants": MutantCounts(planted=9, missed_by_suite=5, caught=4),
        "seconds": {"baseline": 40.6},
        "cost": Cost(calls=2, dollars=0.031),
        "proposal": proposal(offered(1), offered(2)) if outcome == "proposed" else None,
    }
    return RunResult(**defaults | fields)
