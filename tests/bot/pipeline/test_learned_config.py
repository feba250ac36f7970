import pytest

from tests.bot.pipeline.test_reviewing import review
from tests.fakes.model import answer
from tests.repos import make_change
from tests.reviews import BOUNDARY, INCLUSIVE, SHOP

pytestmark = pytest.mark.slow

NEEDS_A_VARIABLE = {"conftest.py": "import os\n\nos.environ['SHOP_REGION']\n"}
LINE = 'env = { SHOP_REGION = "eu" }'


def test_config_that_a_run_proves_is_shown_and_remembered(tmp_path, data_dir):
    repo = make_change(tmp_path, SHOP | NEEDS_A_VARIABLE, INCLUSIVE)
    own = {"repository": str(tmp_path)}

    first, prompts = review(repo, data_dir, [f"```toml\n{LINE}\n```", answer(BOUNDARY)], **own)
    second, later = review(repo, data_dir, scope="another", **own)

    assert first.outcome == "proposed", first.reason
    assert "KeyError: 'SHOP_REGION'" in prompts[0] and first.cost.calls == 2
    for result in (first, second):
        assert any("SHOP_REGION" in warning.text for warning in result.warnings)
    assert second.mutants.planted and not any("What was tried" in prompt for prompt in later)


def test_a_set_up_that_only_the_change_breaks_is_not_configured_around(tmp_path, data_dir):
    repo = make_change(tmp_path, SHOP, INCLUSIVE | NEEDS_A_VARIABLE)

    result, prompts = review(repo, data_dir, repository=str(tmp_path))

    assert (result.outcome, prompts) == ("failed", [])
    assert "SHOP_REGION" in result.failure.output
