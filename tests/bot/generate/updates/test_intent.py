from functools import partial

import pytest

from bot.generate.updates.intent import Intent
from gates.repo.change import ChangedFile

PYTHON = b'''\
def charge(total):
    """Small orders now
    pay five."""
    return 5 if total else "no order"  # The carrier raised its price.
'''
JAVASCRIPT = b"// Rounds up\n// from now on.\nexports.f = (x) => Math.ceil(x)\n"


def changed(path, before, after):
    return ChangedFile(path=path, old_path=path, before=before, after=after)


INTENT = Intent(
    "Raise the shipping cost",
    "Orders under 50\npay more.",
    (
        changed("shop.py", b"def cost(total):\n    return 4\n", PYTHON),
        changed("f.js", b"exports.f = (x) => Math.floor(x)\n", JAVASCRIPT),
        changed("CHANGELOG.md", b"- An old entry.\n", b"- Postage is five.\n- An old entry.\n"),
    ),
)


@pytest.mark.parametrize(
    ("quote", "source", "fault"),
    [
        ("raise the shipping cost", "title", ""),
        ("under 50 pay more", "description", ""),
        ("Small orders now pay five.", "diff", ""),
        ("The carrier raised its price", "diff", ""),
        ("Rounds up from now on", "diff", ""),
        ("Postage is five", "diff", ""),
        ("the", "title", "too little"),
        ("under 50 pay more", "title", "not in the title"),
        ("An old entry", "diff", "not in the lines"),
        ("return 5", "diff", "only code"),
        ("no order", "diff", "only code"),
        ("=> Math.ceil(x)", "diff", "only code"),
    ],
)
def test_a_new_result_needs_words_that_the_change_really_says(quote, source, fault):
    found = INTENT.fault_in(quote, source, changes_expectation=True)

    assert fault in found and bool(found) == bool(fault)


def test_code_justifies_following_a_new_name_and_nothing_else():
    assert INTENT.fault_in("def charge(total)", "diff", changes_expectation=False) == ""
    assert "only code" in INTENT.fault_in("return 5", "diff", changes_expectation=False)


def test_a_name_that_only_moved_counts_once_a_test_cannot_find_it():
    moved = changed("main.py", b"from shop import cli\n", b"def run():\n    from shop import cli\n")
    fault_in = partial(Intent("Tidy", "", (moved,)).fault_in, "from shop import cli", "diff")
    missing = ["AttributeError: module 'main' has no attribute 'cli'"]

    assert fault_in(changes_expectation=False, failures=missing) == ""
    assert "only code" in fault_in(changes_expectation=True, failures=missing)
    assert "only code" in fault_in(changes_expectation=False, failures=["assert 1 == 2"])
