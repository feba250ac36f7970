"""Updates and answers from review to commit, with nothing scripted but the model."""

import subprocess
import sys

import pytest

from tests.fakes.model import FakeModel, answer
from tests.scenarios.world import live_review, open_world, posts

pytestmark = pytest.mark.slow

EXISTING = "tests/test_shipping.py"
BASE = {
    "shipping.py": """
        def cost(total):
            return 0 if total >= 50 else 5
    """,
    EXISTING: """
        from shipping import cost


        def test_small_orders_pay():
            assert cost(1) == 5
    """,
    "pytest.ini": "[pytest]\npythonpath = .\n",
}
UPDATE = """<update item="2" quoted_from="title"><quote>Shipping costs 6</quote>
<old>== 5</old><new>== 6</new></update>"""


def reply(prompt):
    return UPDATE if "Update or leave each test" in prompt else answer()


@pytest.fixture(scope="module")
def real(tmp_path_factory, data_dir):
    folder = tmp_path_factory.mktemp("real")
    with (
        FakeModel(always=reply) as model,
        open_world(folder, module="handlers", env=model.env, data_dir=data_dir) as world,
    ):
        yield world


def assert_tests_pass(pull, folder):
    clone = pull.repo.clone(folder, pull.branch)
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=clone, capture_output=True)
    assert done.returncode == 0, done.stdout


def test_an_update_is_proven_again_on_a_moved_head_and_makes_the_tests_pass(real, tmp_path):
    forge = real.forges["gitlab"]
    change = {"shipping.py": BASE["shipping.py"].replace("else 5", "else 6")}
    pull = forge.create_repo("acme/dearer", BASE).open_pull(change, title="Shipping costs 6")
    real.settle()
    (review,) = posts(pull, "review")
    assert "+    assert cost(1) == 6" in live_review(pull)

    forge.webhooks.hold()
    pull.rebase()
    forge.webhooks.drop()

    assert "proof was repeated" in real.command(pull, "/approve-tests updates")
    assert "breaks existing tests" not in review.body
    assert_tests_pass(pull, tmp_path / "clone")
