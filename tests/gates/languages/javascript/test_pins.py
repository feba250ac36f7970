"""A package manager that we choose is pinned, and a runner that has changed is reported."""

import json
import re

import pytest

from gates.contract.trials import Session
from gates.languages.javascript import managers
from gates.languages.javascript.manifest import members
from tests.gates.languages.javascript import packages
from tests.workspaces import changed, workspace_of

IMPLIED = [
    {"yarn.lock": "# yarn lockfile v1\n"},
    *({"yarn.lock": f"__metadata:\n  version: {n}\n"} for n in (*managers._YARN_FOR_LOCK, "8")),
    *({"pnpm-lock.yaml": f"lockfileVersion: {n}\n"} for n in (*managers._PNPM_FOR_LOCK, "9.0")),
]


def fetched_for(folder, files):
    workspace = workspace_of(folder, {"package.json": "{}"} | files)
    return managers.find_manager(workspace, members(workspace, ".")[0]).package


@pytest.mark.parametrize("files", IMPLIED)
def test_a_manager_that_a_lock_file_implies_is_fetched_at_an_exact_version(tmp_path, files):
    assert re.fullmatch(r".+@\d+\.\d+\.\d+", fetched_for(tmp_path, files))


def test_the_project_s_own_version_of_a_manager_wins(tmp_path):
    files = {"package.json": json.dumps({"packageManager": "pnpm@8.1.0"})}
    assert fetched_for(tmp_path, files) == "pnpm@8.1.0"


@pytest.mark.slow
def test_a_runner_without_a_private_name_stops_the_run_and_is_named(tmp_path, data_dir):
    files = {
        "package.json": packages.manifest("mocha", packages.MOCHA),
        "test/a.test.js": """
            const { grep } = require('mocha').Runner.prototype
            require('mocha').Runner.prototype.grep = function (...given) {
              grep.apply(this, given)
              delete this._invert
              return this
            }
            it('passes', () => {})
        """,
    }
    change = changed("src/a.js", "exports.a = 1\n", "exports.a = 2\n")
    toolchain = packages.set_up(tmp_path, data_dir, files, change).toolchain
    (report,) = toolchain.run([Session(("test/a.test.js",))])
    assert not report.trials[0].cases
    assert "needs `_invert`, which this version of Mocha lacks" in str(report)
