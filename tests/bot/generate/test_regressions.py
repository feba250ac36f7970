"""The regression pass, its fixes and its answers, through the whole pipeline."""

import json
import subprocess
import sys

import pytest

from bot import pipeline
from bot.values.request import Request
from bot.values.results import FINDINGS, Answer
from tests.bot.generate.reviewing import offered, reviewed
from tests.fakes.model import FakeModel, Step, answer
from tests.gates.languages.javascript.packages import JEST, manifest
from tests.repos import git, make_change, source
from tests.reviews import resources_for

BEFORE = """
    def label(count):
        return "%d items" % count


    def initials(name):
        return "".join(word[:1] for word in name.split(" "))
    """
AFTER = """
    def label(count):
        if count == 1:
            return "1 item"
        return f"{count} items"


    def initials(name):
        return "".join(word[0] for word in name.split(" "))
    """
BASE = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "shop.py": BEFORE,
    "tests/test_shop.py": """
        from shop import initials, label


        def test_shop():
            assert (label(3), initials("Ann Lee")) == ("3 items", "AL")
        """,
}
AUTHORS = "from shop import label\n\n\ndef test_one():\n    assert label(1) == '1 item'\n"
PROBES = """
    from shop import initials, label


    def test_label_of_a_float():
        observe(label(2.0))


    def test_label_of_one():
        observe(label(1))


    def test_label_of_many():
        observe(label(abs(vary(5, 70)) + 2))


    def test_initials_with_odd_spacing():
        observe(initials(vary("Mary Ann Lee")))
    """
TESTS = """
    from shop import label


    def test_singular():
        assert label(1) == "1 item"


    def test_fraction_is_kept():
        assert label(3.5) == "3.5 items"
    """
PLURAL = '    return f"{count} items"'
WHOLE = '    return f"{int(count)} items"'


def probes(code, target="shop.py"):
    return f'<probes for="{target}">\n{source(code)}</probes>'


def claims(*listed):
    found = [{"summary": f"About {probe}", "probe": probe, **rest} for probe, rest in listed]
    return f"<findings>\n{json.dumps(found)}\n</findings>\n"


def fix(name, old, new, path="shop.py"):
    return f'<fix for="{name}" path="{path}">\n<old>\n{old}\n</old>\n<new>\n{new}\n</new>\n</fix>\n'


def findings(result):
    assert result.outcome != "failed", (result.reason, result.failure)
    return [warning for warning in result.warnings if warning.kind in FINDINGS]


def run(repo, data_dir, probing=(), script=(), **request):
    with FakeModel(script, probing=probing) as model:
        return reviewed(repo, model, data_dir, **request), model


def passes(repo, finding):
    (repo / finding.reproduction_path).write_text(finding.reproduction)
    command = [sys.executable, "-B", "-m", "pytest", "-q", finding.reproduction_path]
    status = subprocess.run(command, cwd=repo, capture_output=True).returncode
    (repo / finding.reproduction_path).unlink()
    return {0: True, 1: False}[status]


@pytest.fixture(scope="module")
def first(tmp_path_factory, data_dir):
    repo = make_change(tmp_path_factory.mktemp("shop"), BASE, {"shop.py": AFTER})
    judged = claims(
        ("test_initials_with_odd_spacing", {"line": 8, "harm": "crash"}),
        ("test_label_of_many", {"line": 2}),
        ("test_label_of_a_float", {"line": 4}),
    )
    judged += fix("test_label_of_a_float", PLURAL, WHOLE)
    return repo, *run(repo, data_dir, [probes(PROBES), judged], [answer(TESTS)])


@pytest.mark.slow
def test_findings_are_ranked_and_worded_from_the_run_and_an_unshown_one_is_dropped(first):
    _, result, model = first
    assert [(each.summary, each.line, each.text) for each in findings(result)] == [
        (
            "About test_label_of_a_float.",
            4,
            "`label(2.0)` gave `'2 items'` and now gives `'2.0 items'`.",
        ),
        (
            "About test_initials_with_odd_spacing.",
            8,
            "`initials('')` gave `''` and now raises `IndexError: string index out of range`.",
        ),
    ]
    assert "test_label_of_many: the same on" in model.probing_prompts[1]
    assert [test.name for test in result.tests] == ["test_singular", "test_fraction_is_kept"]


@pytest.mark.slow
def test_the_reproduction_runs_as_it_is_and_the_fix_mends_it(first, tmp_path):
    repo, result, _ = first
    git(tmp_path, "clone", "-q", str(repo), ".")
    finding = findings(result)[0]
    assert not passes(tmp_path, finding)
    subprocess.run(["git", "apply"], cwd=tmp_path, input=finding.fix.encode(), check=True)
    assert passes(tmp_path, finding)


@pytest.mark.slow
def test_a_test_that_fails_with_the_fix_is_withheld_and_the_model_is_told(first):
    _, result, model = first
    assert offered(result) == ["test_singular"]
    assert "would pin the behaviour" in result.tests[1].reason
    assert "test_fraction_is_kept" in model.probing_prompts[2]


def again(first, repo, data_dir, verdicts, **request):
    _, result, _ = first
    answers = [Answer(verdict=v, finding=findings(result)[n]) for n, v in verdicts.items()]
    earlier = {"earlier": result.proposal.tests, "earlier_change": result.change_digest}
    return run(repo, data_dir, answers=tuple(answers), earlier_result=result, **earlier, **request)


@pytest.mark.slow
def test_intended_offers_the_pin_and_bug_confirms_with_no_model_call(first, data_dir):
    result, model = again(first, first[0], data_dir, {1: "intended", 0: "bug"})
    (confirmed,) = findings(result)
    assert confirmed == findings(first[1])[0].model_copy(update={"state": "confirmed"})
    assert sorted(offered(result)) == ["test_initials_with_odd_spacing", "test_singular"]
    assert b"pytest.raises(IndexError)" in result.proposal.patch
    assert model.requests == model.probing_prompts == []


@pytest.mark.slow
def test_a_push_that_mends_a_bug_gets_its_reproduction_offered_until_it_is_committed(
    first, data_dir, tmp_path
):
    mended = "import os\n\n\n" + source(AFTER).replace(PLURAL, WHOLE)
    repo = make_change(tmp_path, BASE, {"shop.py": mended})
    repeated = [probes(PROBES), claims(("test_initials_with_odd_spacing", {"line": 11}))]
    result, _ = again(first, repo, data_dir, {0: "bug"}, probing=repeated)
    was = findings(first[1])
    assert [(each.fingerprint, each.state) for each in findings(result)] == [
        (was[0].fingerprint, "fixed"),
        (was[1].fingerprint, "open"),
    ]
    assert findings(result)[1].line == 11
    assert "test_label_of_a_float" in offered(result)

    request = Request(repo=repo, base="main", repository="shop")
    approved = pipeline.prove_again(request, result.proposal.tests, resources_for(data_dir))
    assert approved.proposal.patch == result.proposal.patch

    subprocess.run(["git", "apply"], cwd=repo, input=result.proposal.patch, check=True)
    answers = (Answer(verdict="bug", finding=was[0]),)
    assert run(repo, data_dir, answers=answers)[0].tests == ()


@pytest.mark.slow
@pytest.mark.parametrize(("second", "count"), [("    if False:", 0), ("    if count is 1:", 1)])
def test_a_difference_is_dropped_only_if_every_fix_breaks_the_authors_tests(
    tmp_path, data_dir, second, count
):
    repo = make_change(tmp_path, BASE, {"shop.py": AFTER, "tests/test_new.py": AUTHORS})
    probe = "from shop import label\n\n\ndef test_true():\n    observe(label(True)[-1])\n"
    second += '\n        return "1 item"\n    count = int(count)'
    old = '    if count == 1:\n        return "1 item"'
    probing = [
        probes(probe),
        claims(("test_true", {"line": 2})) + fix("test_true", old, "    pass"),
        fix("F1", old, second),
    ]
    result, model = run(repo, data_dir, probing)
    assert [bool(each.fix) for each in findings(result)] == [True] * count
    assert "`test_one`" in model.probing_prompts[2]


def test_probes_that_show_no_difference_cost_one_call(prepared):
    same = "from shop.cost import cost\n\n\ndef test_small():\n    observe(cost(1))\n"
    with FakeModel(probing=[probes(same, "shop/cost.py")]) as model:
        assert prepared().generate(model).warnings == ()
    assert len(model.probing_prompts) == 1


def test_broken_probes_are_sent_back_and_the_rounds_are_bounded(prepared):
    with FakeModel(probing=[probes("def test_a(:\n")] * 5) as model:
        assert prepared().generate(model).warnings == ()
    assert len(model.probing_prompts) == 3
    assert "The file does not parse" in model.probing_prompts[1]


def test_a_pass_with_no_usable_reply_says_so(prepared):
    with FakeModel(probing=["Looks fine.", Step("<probes>", stop_reason="max_tokens")]) as model:
        (setback,) = prepared().generate(model).generation.setbacks
    assert "no usable reply" in str(setback)


JAVASCRIPT = {
    "node": ("node --test", {}, "const { test } = require('node:test')\n", "assert.strictEqual("),
    "jest": ("jest", JEST, "", "expect(slug("),
}


@pytest.mark.slow
@pytest.mark.parametrize("runner", JAVASCRIPT)
def test_javascript_gets_a_shrunk_finding_with_a_fix_and_a_pin(tmp_path, data_dir, runner):
    command, dependencies, header, assertion = JAVASCRIPT[runner]
    header += "const { slug } = require('../slug')\n\n"
    line = "exports.slug = (text) => text.trim().replace(/ /g, '-')"
    changed = line.replace("/ /g", "' '")
    existing = "test('one word', () => {\n  require('assert').equal(slug('a'), 'a')\n})\n"
    base = {"package.json": manifest(command, dependencies), "test/slug.test.js": header + existing}
    repo = make_change(tmp_path, base | {"slug.js": line + "\n"}, {"slug.js": changed + "\n"})
    code = header + (
        "test('several spaces', () => {\n  observe(slug(vary('one two three')))\n})\n\n"
        "test('no text', async () => observe(await slug(null)))\n"
    )
    judged = claims(("several spaces", {})) + fix("several spaces", changed, line, "slug.js")
    result, model = run(repo, data_dir, [probes(code, "slug.js"), judged])
    (finding,) = findings(result)
    assert (len(finding.before), finding.before.count("-"), finding.after.count("-")) == (6, 2, 1)
    assert assertion in finding.reproduction
    assert "no text" not in finding.reproduction
    assert f"+{line}" in finding.fix
    assert "no text: the same: raises TypeError" in model.probing_prompts[1]
    answers = (Answer(verdict="intended", finding=finding),)
    assert offered(run(repo, data_dir, answers=answers)[0]) == ["several spaces"]


@pytest.mark.slow
def test_a_long_table_is_offered_without_its_spare_rows(tmp_path, data_dir):
    repo = make_change(tmp_path, BASE, {"shop.py": AFTER})
    rows = "".join(f'        ({n}, "{n} item{"s" * (n != 1)}"),\n' for n in range(70, 0, -1))
    table = f'@pytest.mark.parametrize(\n    "n, text",\n    [\n{rows}    ],\n)\n'
    test = "def test_label(n, text):\n    assert label(n) == text\n"
    code = f"import pytest\n\nfrom shop import label\n\n\n{table}{test}"
    result, _ = run(repo, data_dir, script=[answer(code)])
    assert b'(1, "1 item")' in result.proposal.patch
    assert result.proposal.added_lines <= 62
    # The one bug that is left is in `initials`, which the table does not call.
    assert [(each.kind, each.line) for each in result.warnings] == [("unguarded", 8)]
