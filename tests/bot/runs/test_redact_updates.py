from bot.runs.redact import Redactor
from bot.values.results import Outcome, RunResult
from bot.values.updates import TestUpdate, UpdateProposal
from gates.values import TestFile

TOKEN_SHAPED, SECRET = "ghs_" + "Ab1" * 14, "a-real-secret-of-this-installation"


def result_with(literal):
    code = f"assert token() == '{literal}'"
    update = TestUpdate(
        file="t.py", name="t", before="", after=code, justification=SECRET, quoted_from="title"
    )
    files = (TestFile(path="t.py", content=code.encode()),)
    proposal = UpdateProposal(head="h", message="m", files=files, patch=code.encode())
    return RunResult(
        run_id="r", outcome=Outcome.PROPOSED, reason="", updates=(update,), update_proposal=proposal
    )


def test_proven_updates_keep_their_bytes_and_lose_a_secret_in_their_quotation():
    result = result_with(TOKEN_SHAPED)

    clean = Redactor([SECRET]).result(result)

    assert clean.update_proposal == result.update_proposal
    assert clean.updates[0].after == result.updates[0].after
    assert SECRET not in clean.updates[0].justification


def test_a_real_secret_voids_the_updates():
    clean = Redactor([SECRET]).result(result_with(SECRET))

    assert (clean.outcome, clean.updates, clean.update_proposal) == (Outcome.FAILED, (), None)
