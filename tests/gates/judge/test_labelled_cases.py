import tomllib
from pathlib import Path

import pytest

from tests.reviews import gate

LABELLED = Path(__file__).with_name("labelled")


def as_list(value):
    return value if isinstance(value, list) else [value]


@pytest.mark.parametrize(
    ("name", "file_name"),
    [
        ("shipping", "test_case_{}.py"),
        pytest.param("inventory", "test_case_{}.py", marks=pytest.mark.slow),
        pytest.param("shipping_javascript", "case-{}.test.js", marks=pytest.mark.slow),
    ],
)
def test_each_case_is_accepted_or_rejected_by_the_gate_that_it_names(
    name, file_name, tmp_path, data_dir
):
    cases = tomllib.loads((LABELLED / f"{name}.toml").read_text())
    assert cases["rejected_by"].keys() == cases["reject"].keys()
    codes = cases["accept"] | cases["reject"]
    # A file's name gives no hint of its label.
    labels = {file_name.format(number): label for number, label in enumerate(sorted(codes))}
    files = {file: f"{cases['prelude']}\n{codes[label]}" for file, label in labels.items()}

    result = gate(tmp_path, data_dir, files, base=cases["base"], head=cases["head"])

    verdicts = [(labels[Path(test.file).name], test) for test in result.tests]
    assert {label for label, _ in verdicts} == codes.keys(), result.reason
    wrong = {
        label: (verdict.gate, verdict.reason)
        for label, verdict in verdicts
        if verdict.gate not in as_list(cases["rejected_by"].get(label))
    }
    assert wrong == {}
    assert all(verdict.reason for _, verdict in verdicts if not verdict.accepted)
