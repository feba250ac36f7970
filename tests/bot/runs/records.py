"""Run records for tests, without running the pipeline."""

from bot.runs.record import make_record
from bot.settings import Settings
from bot.values.proposal import Candidate, OfferedTest, Proposal, ProposedFile
from bot.values.recorder import Recorder
from bot.values.results import Outcome, RunResult

SECRET = "dummy-value-of-a-gitlab-token"


def proposal_of(source):
    alone = Candidate(target="a.py", source=source)
    file = ProposedFile(path="test_a.py", content=source.encode(), is_new=True, insertions=())
    test = OfferedTest(
        number=1,
        file=file.path,
        name="test_a",
        on_base="fails",
        catches=(),
        fingerprint="",
        alone=alone,
    )
    patch = f"+{source}".encode()
    return Proposal(head="b" * 40, message="test: a", files=(file,), tests=(test,), patch=patch)


def record_of(recorder=None, **fields):
    recorder = recorder or Recorder()
    usual = {"outcome": Outcome.PROPOSED, "reason": "Done.", "base": "a" * 40, "head": "b" * 40}
    result = RunResult(run_id=recorder.run_id, **usual | fields)
    return make_record(result, recorder, Settings(gitlab_token=SECRET))
