"""A small change and a scripted model, with the real gates between them."""

from dataclasses import dataclass, replace
from unittest.mock import patch

from bot.generate.contract import Assignment, Generation
from bot.generate.registry import make_generator
from bot.pipeline import review
from bot.pipeline.context import Context
from bot.pipeline.findings import EarlierFindings, settle
from bot.pipeline.pool import Pool
from bot.pipeline.preparing import install, measure_package
from bot.pipeline.reading import read_change
from bot.pipeline.sandbox import open_sandbox
from bot.pipeline.schedule import Schedule
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from bot.values.results import Cost
from gates.deadline import Deadline
from gates.judge.run import judge
from tests.bot.generate.asking import settings_for
from tests.repos import make_change, source

TITLE = "Ship orders of 100 or more for free"
BASE = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "shop/__init__.py": "",
    "shop/cost.py": """
        def cost(total):
            return 5


        def label(count):
            return "%d items" % count
        """,
    "tests/conftest.py": """
        import pytest


        @pytest.fixture
        def small_order():
            return 10
        """,
    "tests/test_cost.py": """
        from shop.cost import cost


        def test_small_orders_pay(small_order):
            assert cost(small_order) == 5
        """,
}
HEADER = "from shop.cost import cost\n\n\n"
FREE = "def test_free_from_100():\n    assert [cost(n) for n in (99, 100, 101)] == [5, 0, 0]\n"
FAR_ABOVE = "def test_large_order_is_free():\n    assert cost(500) == 0\n"
UNITTEST_STYLE = """
    import unittest

    from shop.cost import cost


    class CostTest(unittest.TestCase):
        def test_small_orders_pay(self):
            self.assertEqual(cost(10), 5)
    """
VARIANTS = {
    "plain": {},
    "faulty": {"condition": "total > 100", "label": 'f"{count} items"'},
    "three files": {
        "head": {
            "shop/tax.py": "def tax(total):\n    return total // 5\n",
            "shop/a.py": "A = None\n",
        }
    },
    "unittest": {"base": {"tests/test_cost.py": UNITTEST_STYLE}},
}


def plan(*tests, quote=""):
    scenarios = [{"kind": "boundary", "text": f"about {test}", "test": test} for test in tests]
    return {"requirements": [{"text": "Free shipping", "quote": quote, "scenarios": scenarios}]}


def shop(folder, condition="total >= 100", label='"%d items" % count', base=None, head=None):
    changed = source(f'''
        def cost(total):
            """The limit of 100 is inclusive."""
            if {condition}:
                return 0
            return 5


        def label(count):
            return {label}
        ''')
    return make_change(folder, BASE | (base or {}), {"shop/cost.py": changed} | (head or {}), TITLE)


def reviewed(repo, model, data_dir, *, settings=None, recorder=None, **request):
    given = settings_for(model, data_dir=data_dir, **(settings or {}))
    resources = Resources(given, open_sandbox(given), recorder or Recorder())
    asked = {"base": "main", "repository": "shop", "title": TITLE, "generator": "claude", **request}
    return review(Request(repo=repo, **asked), resources)


def offered(result):
    return [test.name for test in result.proposal.tests] if result.proposal else []


@dataclass
class Generated:
    generation: Generation
    judged: list
    cost: Cost

    @property
    def warnings(self):
        return self.generation.warnings

    @property
    def kept(self):
        verdicts = (verdict for each in self.judged for verdict in each.verdicts)
        return [v.name for v in verdicts if v.accepted and v.id not in self.generation.withheld]


class Prepared:
    """A change that is set up and measured once. It judges each file once."""

    def __init__(self, repo, data_dir):
        settings = Settings(data_dir=data_dir)
        request = Request(repo=repo, base="main", repository="shop", title=TITLE)
        self.context = Context(request, Resources(settings, open_sandbox(settings), Recorder()))
        (package,) = install(self.context, read_change(self.context)).packages
        self.measured = measure_package(self.context, package, 0)
        self._judgements = {}

    def _judge(self, _, files, **options):
        if (key := tuple(files)) not in self._judgements:
            self._judgements[key] = judge(self.measured, files, **options)
        return self._judgements[key]

    def generate(self, model, **request):
        pool = Pool(self.context, self.measured, Schedule(Deadline(), self.measured.baseline))
        resources = replace(self.context.resources, settings=settings_for(model))
        asked = self.context.request.model_copy(update={"generator": "claude", **request})
        generator = make_generator(asked, resources)
        package, baseline = self.measured.package, self.measured.baseline
        assignment = Assignment(
            asked, package, baseline, pool.judge, pool.still_unguarded, accepted=pool.accepted
        )
        with patch("bot.pipeline.pool.judge", self._judge):
            generation = generator.generate(assignment)
        generation = settle(pool, EarlierFindings(), generation, room=3)
        return Generated(generation, pool.judged, generator.cost)


def warnings(result, kind):
    return [warning for warning in result.warnings if warning.kind == kind]
