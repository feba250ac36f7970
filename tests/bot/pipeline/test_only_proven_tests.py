"""Whatever a writer or a formatter does wrong, a commit adds the proven tests and no others."""

from dataclasses import dataclass

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bot.generate.contract import Generation
from bot.pipeline.context import Context
from bot.pipeline.preparing import Measurement
from bot.pipeline.proposing import propose
from bot.pipeline.reading import ScopedChange
from bot.pipeline.writing import collect
from bot.settings import Settings
from bot.values.proposal import Candidate
from bot.values.recorder import Recorder
from bot.values.request import Resources
from gates.baseline.measure import measure_baseline
from gates.contract.language import Placement
from gates.contract.trials import Distortion, Status
from gates.judge.evidence import MeasuredPackage
from gates.repo.change import Change
from gates.values import TestFile
from tests.fakes.toolchain import case
from tests.packages import scripted_package
from tests.reviews import request_for
from tests.workspaces import changed, workspace_of


@dataclass(frozen=True)
class Shop:
    path: str
    code: str
    test_path: str
    header: str
    template: str

    def tests(self, *names):
        return "".join(self.template % (name, len(name)) for name in names)


SHOPS = {
    "python": Shop(
        "shop.py",
        "def cost(total):\n    return 0 if total >= 50 else 4\n",
        "tests/test_shop.py",
        "from shop import cost\n",
        "\n\ndef %s():\n    assert cost(%d) == 0\n",
    ),
    "javascript": Shop(
        "shop.js",
        "exports.cost = (total) => {\n  return total >= 50 ? 0 : 4\n}\n",
        "test/test_shop.js",
        "const { cost } = require('../shop')\n",
        "\nit('%s', () => {\n  expect(cost(%d)).toBe(0)\n})\n",
    ),
}
KINDS = ("good", "failing", "blind")
FAULTS = ("prunes nothing", "merges a stray", "formats in a stray", "renames wrongly")


def behave_as_named(shop, turn):
    """A good test notices the change and every bug. A blind one, like the existing, passes."""
    distorted = turn.trial.distortion in (Distortion.MORE, Distortion.LESS)
    notices = turn.session.on_base or turn.trial.mutant or distorted
    fails = "failing" in turn.name or ("good" in turn.name and notices)
    status = Status.FAILED if fails else Status.PASSED
    return case(status, lines={shop.path: {2}}, distorted=distorted)


def spoil(package, shop, faults):
    writer, merge = package.writer, package.writer.merge

    def with_stray(file):
        return TestFile(path=file.path, content=file.content + shop.tests("test_failing").encode())

    def faulty_merge(addition, into, at_end):
        placed = merge(addition, into, at_end)
        names = dict.fromkeys(placed.names, "test_existing")
        return Placement(
            file=with_stray(placed.file) if "merges a stray" in faults else placed.file,
            names=names if "renames wrongly" in faults else placed.names,
        )

    writer.merge = faulty_merge
    if "prunes nothing" in faults:
        writer.prune = lambda file, keep: file
    if "formats in a stray" in faults:
        package.toolchain.format = lambda files: [*map(with_stray, files)]


@pytest.mark.parametrize("shop", SHOPS.values(), ids=SHOPS)
@settings(max_examples=20)
@given(
    files=st.lists(
        st.lists(st.sampled_from(KINDS), min_size=1, max_size=3), min_size=1, max_size=2
    ),
    faults=st.sets(st.sampled_from(FAULTS), max_size=2),
)
@example(files=[["failing", "good"]], faults=set())
@example(files=[["failing", "good"]], faults={"prunes nothing"})
def test_a_commit_adds_exactly_the_offered_tests(tmp_path_factory, shop, files, faults):
    folder = tmp_path_factory.mktemp("shop")
    change = changed(shop.path, shop.code.replace(">=", ">"), shop.code)
    existing = shop.header + shop.tests("test_existing")
    workspace = workspace_of(folder, {shop.path: shop.code, shop.test_path: existing})
    package = scripted_package(
        workspace, [change], {shop.path: change.before}, lambda turn: behave_as_named(shop, turn)
    )
    measurement = Measurement((MeasuredPackage(package, measure_baseline(package)),))
    context = Context(request_for(folder), Resources(Settings(data_dir=folder), None, Recorder()))

    def write(_number, pool):
        for first, kinds in enumerate(files):
            names = (f"test_{kind}_{first}_{second}" for second, kind in enumerate(kinds))
            pool.judge([Candidate(target=shop.path, source=shop.header + shop.tests(*names))])
        return Generation()

    candidates = collect(context, measurement, write)
    spoil(package, shop, faults)
    scoped = ScopedChange(Change(base="base", head="head", files=(change,)), workspace, None)

    proposal = propose(context, scoped, candidates).proposal

    if not faults:
        assert bool(proposal) == any("good" in kinds for kinds in files)
    if proposal:
        held = [test.name for f in proposal.files for test in package.syntax.inspect(f).tests]
        added = sorted(name for name in held if name != "test_existing")
        assert added == sorted(test.name for test in proposal.tests)
        assert all("good" in name for name in added)
