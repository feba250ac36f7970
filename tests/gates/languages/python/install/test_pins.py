"""What we add to a project is installed at a pinned version, unless the project asks otherwise."""

import re
import sys
from types import SimpleNamespace

import pytest

from gates.errors import SetupError
from gates.languages.python.install import build_environment, implied, install_tool, pins
from gates.languages.python.install.requirements import name_of
from gates.languages.python.install.venvs import installed_versions
from gates.languages.python.style.invocations import TOOLS
from tests.gates.languages.python.install.shapes import Shape


def python(minor=sys.version_info.minor):
    return SimpleNamespace(minor=f"3.{minor}", version=f"3.{minor}.9")


def as_pins(versions):
    return {name: f"{name}=={version}" for name, version in versions.items()}


@pytest.fixture
def repin(tmp_path, monkeypatch):
    """Stands in for a release that is newer than our pin, or for a refresh of the pins."""

    def change(**versions):
        text = pins._PINS.read_text()
        for name, version in versions.items():
            text = re.sub(rf"(?m)^{name}==\S+", f"{name}=={version}", text)
        (tmp_path / "pins.txt").write_text(text)
        monkeypatch.setattr(pins, "_PINS", tmp_path / "pins.txt")

    return change


@pytest.mark.parametrize("minor", range(9, 16))
def test_every_package_that_we_may_add_has_an_exact_pin(minor):
    tables = (implied._BY_SETTING, implied._BY_USE, implied._BY_IMPORT)
    added = ["coverage", "time-machine", "pytest", "pip", *TOOLS]
    added += [line for table in tables for line in table.values()]
    found = pins.pins_for(added, python(minor))
    assert set(map(name_of, added)) <= found.keys()
    assert all(re.fullmatch(r"[\w-]+==[\w.]+", pin) for pin in found.values())


def test_the_pins_are_compiled_from_the_list_and_name_no_index():
    text = pins._PINS.read_text()
    listed = set(map(name_of, pins._PINS.with_suffix(".in").read_text().splitlines())) - {""}
    assert listed == {name_of(line) for line in text.splitlines() if "-r pins.in" in line}
    assert "://" not in text


def test_only_what_an_added_package_needs_is_pinned_with_it():
    assert "python-dateutil" in pins.pins_for(["freezegun", "unknown"], python())
    assert "numpy" not in pins.pins_for(["pytest"], python())
    assert "exceptiongroup" in pins.pins_for(["pytest"], python(9))
    assert "exceptiongroup" not in pins.pins_for(["pytest"], python(11))


def test_a_project_that_declares_nothing_gets_only_pinned_versions(tmp_path, project_of, repin):
    repin(pytest="8.4.2", iniconfig="2.0.0", six="1.16.0", coverage="7.10.7", pyflakes="3.1.0")
    files = {"tests/test_more.py": "import six\n"}
    environment = build_environment(project_of(Shape(files).build(tmp_path / "repo")))

    assert as_pins(environment.installed) == pins.pins_for(["pytest", "six"], python())
    instruments = installed_versions([environment.instruments])
    assert as_pins(instruments) == pins.pins_for(["coverage", "time-machine"], python())
    assert install_tool(environment, "pyflakes").version == "3.1.0"


@pytest.mark.slow
def test_the_project_s_own_versions_win_and_the_other_pins_stay(tmp_path, project_of, repin):
    repin(iniconfig="2.0.0", six="1.16.0")
    files = {"requirements.txt": "pytest<8\npluggy==1.3.0\nsix\n"}
    environment = build_environment(project_of(Shape(files).build(tmp_path / "repo")))

    found = [environment.installed[name] for name in ("pytest", "pluggy", "iniconfig")]
    assert found == ["7.4.4", "1.3.0", "2.0.0"]
    assert environment.installed["six"] != "1.16.0"
    assert not environment.notices


@pytest.mark.slow
def test_new_pins_are_not_served_from_the_cache(tmp_path, project_of, repin):
    repo = Shape().build(tmp_path / "repo")
    for iniconfig, coverage in (("2.0.0", "7.10.7"), ("2.1.0", "7.10.6")):
        repin(iniconfig=iniconfig, coverage=coverage)
        environment = build_environment(project_of(repo))
        assert environment.installed["iniconfig"] == iniconfig
        assert installed_versions([environment.instruments])["coverage"] == coverage


def test_no_other_version_of_coverage_stands_in_for_the_pinned_one(tmp_path, project_of, repin):
    repin(coverage="0.0.404")
    with pytest.raises(SetupError, match=r"Installing coverage==0\.0\.404.*no such release"):
        build_environment(project_of(Shape().build(tmp_path / "repo")))
