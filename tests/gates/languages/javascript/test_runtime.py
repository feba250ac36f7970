"""Which Node.js a project's tests get."""

import shutil

import pytest

from gates.languages.javascript.manifest import read_manifest
from gates.languages.javascript.preparation import set_up
from gates.languages.javascript.runtime import choose_node
from gates.repo.change import ChangedFile
from tests.gates.languages.javascript.packages import manifest, project_of
from tests.repos import write

CHANGE = ChangedFile(path="a.js", old_path="a.js", before=b"1\n", after=b"2\n", hunks=())


@pytest.fixture(autouse=True)
def nvm(tmp_path, monkeypatch):
    """Two versions from the far future, each a script around the system's own."""
    monkeypatch.setenv("NVM_DIR", str(tmp_path / "nvm"))
    for major in (90, 92):
        folder = tmp_path / f"nvm/versions/node/v{major}.1.0"
        parts = {"MAJOR": major, "MINOR": 1, "PATCH": 0}
        header = "".join(f"#define NODE_{name}_VERSION {n}\n" for name, n in parts.items())
        script = f'#!/bin/sh\nCHOSEN={major} exec {shutil.which("node")} "$@"\n'
        write(folder, {"include/node/node_version.h": header, "bin/node": script})
        (folder / "bin/node").chmod(0o755)


@pytest.mark.parametrize(
    ("files", "in_ci", "major", "is_asked_for"),
    [
        ({".nvmrc": b"\xef\xbb\xbfv90.3\r\n"}, ["92.x"], 90, True),
        ({".tool-versions": "python 3.12\nnodejs 92.0.0\n"}, [], 92, True),
        ({".nvmrc": "lts/*\n"}, ["89", "90.x"], 90, True),
        ({"package.json": manifest("", engines={"node": "^91.2 || >=93"})}, [], 92, True),
        ({".node-version": "91"}, [], 92, False),
        ({"package.json": manifest("", volta={"node": "99.0.0"})}, [], 92, False),
    ],
)
def test_the_version_that_is_asked_for_is_chosen(
    tmp_path, data_dir, files, in_ci, major, is_asked_for
):
    project = project_of(tmp_path, data_dir, {"package.json": "{}"} | files, CHANGE)
    node = choose_node(project, [read_manifest(project.workspace, ".")], in_ci)
    assert (node.major, not node.mismatch) == (major, is_asked_for)


def test_the_systems_own_serves_a_project_that_allows_it(tmp_path, data_dir):
    files = {"package.json": manifest("", engines={"node": ">= 8"})}
    project = project_of(tmp_path, data_dir, files, CHANGE)
    node = choose_node(project, [read_manifest(project.workspace, ".")], [])
    assert (node.folder, node.mismatch) == (None, "")


def test_commands_run_on_the_nearest_version_and_a_failure_would_name_it(tmp_path, data_dir):
    files = {"package.json": manifest("node --test"), ".nvmrc": "99"}
    setup = "node -p process.env.CHOSEN > chosen"
    project = project_of(tmp_path, data_dir, files, CHANGE, setup=setup)
    (suspect,) = set_up(project).toolchain.failed_steps
    assert (project.workspace.tree / "chosen").read_text() == "92\n"
    assert suspect.startswith("The project asks for Node.js 99, which is not installed")
