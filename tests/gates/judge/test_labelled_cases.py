import tomllib
from pathlib import Path

import pytest

from tests.reviews import gate

GATE_OF = {
    "assertion_swallowed": "content",
    "compared_with_itself": "content",
    "skipped": "passes",
    "unit_is_mocked": "relevant",
    "greps_the_source": "relevant",
    "depends_on_set_order": "stable",
    "expires_with_the_calendar": "stable",
    "local_time_zone": "stable",
    "unseeded_random": "stable",
    "litters_the_checkout": "clean",
    "stubs_a_module_on_import": "clean",
    "repeats_an_existing_test": "proves",
}


@pytest.mark.parametrize("name", ["shipping", "inventory"])
def test_every_labelled_case_is_judged_as_labelled(name, tmp_path, data_dir):
    cases = tomllib.loads(Path(__file__).with_name("labelled").joinpath(f"{name}.toml").read_text())
    codes = cases["accept"] | cases["reject"]
    files = {f"test_{label}.py": f"{cases['prelude']}\n{code}" for label, code in codes.items()}

    result = gate(tmp_path, data_dir, files, base=cases["base"], head=cases["head"])

    verdicts = {Path(test.file).stem.removeprefix("test_"): test for test in result.tests}
    wrong = {
        label: (verdict.gate, verdict.reason)
        for label, verdict in verdicts.items()
        if verdict.accepted != (label in cases["accept"])
        or verdict.gate != GATE_OF.get(label, verdict.gate)
    }
    assert wrong == {}
    assert set(verdicts) == set(codes)
    assert all(verdict.reason for verdict in verdicts.values() if not verdict.accepted)
