"""The versions of the packages that we add to a project. pins.in says how to refresh them."""

from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import Requirement

from gates.languages.python.environment import Interpreter
from gates.languages.python.install.requirements import name_of

# It replaces a project's older pytest. This is the last release of version 7.
OLDEST_PYTEST = "pytest==7.4.4"
_PINS = Path(__file__).with_name("pins.txt")


def pins_for(added: Iterable[str], interpreter: Interpreter) -> dict[str, str]:
    """By name, `name==version` for these requirements and for all that they depend on."""
    python = {"python_version": interpreter.minor, "python_full_version": interpreter.version}
    pins, needed_by = {}, {}
    for line in _PINS.read_text().splitlines():
        text, _, via = line.partition("# via ")
        if not line.startswith("#"):
            pin = Requirement(text)
            if not pin.marker or pin.marker.evaluate(python):
                pins[pin.name], needed_by[pin.name] = f"{pin.name}{pin.specifier}", via.split(", ")
    names = list(map(name_of, added))
    for name in names:
        names += [other for other in pins if name in needed_by[other] and other not in names]
    return {name: pin for name, pin in pins.items() if name in names}
