"""Runs the pipeline in this process, on small repositories."""

from bot import pipeline
from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from tests.repos import make_change, source

SHOP = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "shop/__init__.py": "",
    "shop/shipping.py": """
        def cost(total):
            if total > 50:
                return 0
            return 4
    """,
    "tests/test_shipping.py": """
        from shop.shipping import cost


        def test_small_order():
            assert cost(10) == 4
    """,
}
INCLUSIVE = {"shop/shipping.py": source(SHOP["shop/shipping.py"]).replace(">", ">=")}
BOUNDARY = """
    from shop.shipping import cost


    def test_free_at_threshold():
        assert cost(50) == 0
"""


def request_for(repo, **fields):
    # One name for every repository, so that equal dependencies are installed once.
    return Request(repo=repo.resolve(), base="main", **{"repository": "tests", **fields})


def resources_for(data_dir, **fields):
    settings = Settings(data_dir=data_dir, **fields)
    return Resources(settings, open_sandbox(settings), Recorder())


def gate(folder, data_dir, tests, *, base=SHOP, head=INCLUSIVE, **fields):
    """Judge test files, given by name, from outside the repository."""
    repo = make_change(folder / "repo", base, head)
    for name, code in tests.items():
        (folder / name).write_text(source(code))
    files = [folder / name for name in tests]
    return pipeline.gate(request_for(repo, **fields), files, resources_for(data_dir))


def gates_by_test(result):
    assert result.outcome != "failed", (result.reason, result.failure)
    return {test.name: test.gate for test in result.tests}
