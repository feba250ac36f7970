"""Settings reach each package manager under the names that it reads."""

import json

import pytest

from gates.contract.trials import Session, Status
from gates.languages.javascript.language import JAVASCRIPT
from gates.sandbox.indexes import read_index_settings
from tests.gates.languages.javascript import packages
from tests.workspaces import changed


@pytest.mark.slow
def test_a_current_pnpm_installs_without_a_build_that_it_refuses(tmp_path, data_dir):
    manifest = {
        "packageManager": "pnpm@12.30.1",
        "scripts": {"test": "node --test", "build": "touch built"},
        "devDependencies": {"ten": "file:vendor/ten"},
    }
    files = {
        "package.json": json.dumps(manifest),
        "vendor/ten/package.json": '{"name": "ten", "version": "1.0.0"}',
        "vendor/ten/binding.gyp": "{}",
        "vendor/ten/index.js": "module.exports = 10\n",
        "test/a.test.js": "require('node:test')('loads', () => { require('ten') })\n",
    }
    change = changed("src/a.js", "exports.a = 1\n", "exports.a = 2\n")
    project = packages.project_of(tmp_path, data_dir, files, change, setup="pnpm run build")
    toolchain = JAVASCRIPT.set_up(project).toolchain
    assert (project.workspace.tree / "built").exists()
    (report,) = toolchain.run([Session(("test/a.test.js",))])
    assert [case.status for case in report.trials[0].cases] == [Status.PASSED]


def test_the_operators_registry_reaches_a_current_pnpm(tmp_path):
    given = {"HOME": str(tmp_path), "NPM_CONFIG_REGISTRY": "https://js.example/"}
    assert read_index_settings(given).variables["pnpm_config_registry"] == "https://js.example/"
    own = given | {"PNPM_CONFIG_REGISTRY": "https://own.example/"}
    assert "pnpm_config_registry" not in read_index_settings(own).variables
