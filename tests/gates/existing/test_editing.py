import pytest

from benchmarks.weakening_cases import JS_FARES, JS_TESTS, NODE, PY_FARES, PY_TESTS, PYTHON
from gates.existing.editing import edited, fault_in
from gates.existing.parts import Parts
from gates.languages.registry import classify
from gates.values import IMPORTS

PY, JS = PY_FARES.rstrip(), JS_FARES.rstrip()


def parts_of(path, text):
    return Parts(classify(path)[0].syntax, path, text.encode())


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("test_fares", PY.replace("== 3", "== 4"), ""),
        ("test_fares", PY, "It changes nothing"),
        ("test_fares", PY.replace("test_fares", "test_other"), "renames a test"),
        ("test_fares", PY + "\nfare = abs", "outside this one"),
        ("test_fares", PY + "\ndef test_adult():\n    assert fare(1)", "outside this one"),
        ("test_fares", PY.rpartition("\n")[0], "drops an assertion"),
        ("test_fares", PY + "(", "no longer parses"),
        ("test_fares", PY + "\n    import subprocess\n    subprocess.run([])", "other processes"),
        (IMPORTS, "import pytest\n\nfrom transit.fares import fare, repay, zone", ""),
        (
            IMPORTS,
            "import pytest\npytest.skip()\nfrom transit.fares import fare",
            "outside this one",
        ),
        ("fares", JS.replace("(6), 3", "(6), 4"), ""),
        ("fares", JS.replace("test(", "test.skip("), "It is skipped"),
        ("fares", JS + "; assert.strictEqual = () => {}", "outside this one"),
    ],
)
def test_an_update_may_change_only_its_own_test(name, text, fault):
    path, project = (JS_TESTS, NODE) if name == "fares" else (PY_TESTS, PYTHON)

    found = fault_in(parts_of(path, project[path]), name, text)

    assert fault in found and bool(found) == bool(fault)


def test_an_edit_keeps_the_files_line_ends_and_its_lack_of_a_last_one():
    text = PYTHON[PY_TESTS].rstrip().replace("\n", "\r\n")
    parts, name = parts_of(PY_TESTS, text), "test_refund_keeps_a_fee"

    new = edited(parts, {name: parts.text(name).replace("== 8", "== 9")})

    assert new.content.decode() == text.replace("== 8", "== 9")
