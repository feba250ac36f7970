"""An earlier run saves the model's work only while it is still true of the branch."""

import pytest

from tests.bot.pipeline.test_reviewing import review
from tests.fakes.model import answer
from tests.repos import commit, make_change
from tests.reviews import BOUNDARY, INCLUSIVE, SHOP


@pytest.mark.slow
def test_a_change_whose_own_tests_are_deleted_gets_tests_written(tmp_path, data_dir):
    repo = make_change(tmp_path, SHOP, INCLUSIVE | {"tests/test_free.py": BOUNDARY})
    first, _ = review(repo, data_dir)
    earlier = {"earlier_change": first.change_digest, "earlier_result": first}
    assert first.outcome == "already_tested"
    assert review(repo, data_dir, **earlier)[1] == []
    commit(repo, {"tests/test_free.py": None})

    result, _ = review(repo, data_dir, [answer(BOUNDARY)], **earlier)

    assert result.change_digest == first.change_digest
    assert [test.name for test in result.proposal.tests] == ["test_free_at_threshold"]
