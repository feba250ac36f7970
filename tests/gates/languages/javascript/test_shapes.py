"""Repositories as people keep them."""

import json

import pytest

from gates.contract.mutants import Fate
from gates.contract.trials import Session, Status
from gates.errors import SetupError
from gates.judge.verdicts import Gate
from gates.languages.javascript.language import JAVASCRIPT
from gates.values import TestFile
from tests.gates.languages.javascript import packages
from tests.gates.languages.javascript.packages import manifest, rejections
from tests.marks import slow_except
from tests.repos import source
from tests.workspaces import changed

COMMON = changed("src/a.js", "exports.big = (n) => n > 10\n", "exports.big = (n) => n >= 10\n")
NODE_TEST = """
    const assert = require('node:assert')
    const { test } = require('node:test')
    test('is big', () => assert.strictEqual(require('%s').big(11), true))
"""


def typed(path):
    function = "export function big(n: number): boolean {\n  return n %s 9;\n}\n"
    return changed(path, function % ">", function % ">=")


def passes(toolchain, path, **settings):
    (report,) = toolchain.run([Session((path,), **settings)])
    assert not report.load_errors
    return [case.status for case in report.trials[0].cases] == [Status.PASSED]


@pytest.mark.slow
def test_in_a_pnpm_workspace_the_package_that_owns_the_file_is_tested(tmp_path, data_dir):
    def package(name, **others):
        return manifest("vitest run", name=name, type="module", main="src/util.ts", **others)

    test = "import { expect, it } from 'vitest'\nimport { big } from '../src/util'\n"
    files = {
        "package.json": manifest("pnpm -r test", packages.VITEST, packageManager="pnpm@8.15.9"),
        "pnpm-workspace.yaml": "packages: ['packages/*']",
        "packages/a/package.json": package("a", dependencies={"b": "workspace:*"}),
        "packages/a/src/util.ts": "export { big } from 'b'",
        "packages/a/test/util.test.ts": test + "it('is big', () => expect(big(9)).toBe(true))",
        "packages/b/package.json": package("b", dependencies={"c": "workspace:*"}),
        "packages/b/test/util.test.ts": test
        + "import { ten } from 'c'\nit('is big', () => expect(big(ten)).toBe(true))",
        "packages/c/package.json": package("c"),
        "packages/c/src/util.ts": "export const ten = 10",
    }
    measured = packages.measured_package(tmp_path, data_dir, files, typed("packages/b/src/util.ts"))
    assert [case.id for case in measured.baseline.green] == ["packages/b/test/util.test.ts::is big"]
    assert {mutant.path for mutant in measured.baseline.unguarded} == {"packages/b/src/util.ts"}
    path = measured.package.writer.new_path("packages/b/src/util.ts")
    assert path == "packages/b/test/util-2.test.ts"
    table = "it.each([[8, false], [9, true]])('%i is %s', (n, is) => expect(big(n)).toBe(is))"
    assert rejections(measured, {path: test + table}) == {"%i is %s": None}


@pytest.mark.slow
def test_jest_keeps_its_own_environment_aliases_and_type_checks(tmp_path, data_dir):
    needed = packages.JEST | {"ts-jest": "29.4.15", "typescript": "5.6.3"}
    script = "node --experimental-vm-modules node_modules/jest/bin/jest.js"
    options = {"module": "esnext", "moduleResolution": "bundler", "target": "es2022", "types": []}
    options |= {"strict": True, "skipLibCheck": True, "paths": {"@/*": ["./src/*"]}}
    test = "import { expect, test } from '@jest/globals';\nimport { big } from '@/size';\n"
    files = {
        "package.json": manifest(script, needed, type="module"),
        "tsconfig.json": json.dumps({"compilerOptions": options}),
        "jest.config.js": """
            export default {
              preset: 'ts-jest/presets/default-esm',
              testEnvironment: './environment.js',
              moduleNameMapper: { '^@/(.*)$': '<rootDir>/src/$1' },
            }
        """,
        "environment.js": """
            import { TestEnvironment } from 'jest-environment-node'
            export default class extends TestEnvironment {
              async setup() { await super.setup(); this.global.TEN = 10 }
            }
        """,
        "test/size.test.ts": test
        + "declare const TEN: number;\ntest('is big', () => expect(big(TEN)).toBe(true));",
    }
    tools = packages.set_up(tmp_path, data_dir, files, typed("src/size.ts"))
    assert tools.writer.nearest_tests("src/size.ts") == ["test/size.test.ts"]
    assert passes(tools.toolchain, "test/size.test.ts", as_configured=True)
    good, bad = (
        TestFile(path=path, content=f"{test}test('a', () => expect(big({n})).toBe(true));".encode())
        for path, n in (("test/good.test.ts", "9"), ("test/bad.test.ts", "'9'"))
    )
    assert passes(tools.toolchain, bad.path, overlay={bad.path: bad.content})
    (problem,) = tools.toolchain.lint([good, bad])
    assert (problem.tool, problem.path, problem.line) == ("tsc", bad.path, 3)


@pytest.mark.slow
def test_under_mocha_a_file_that_replaces_a_module_for_good_is_rejected(tmp_path, data_dir):
    start = "const { expect } = require('chai')\nconst sinon = require('sinon')\n"
    start += "const a = require('../src/a')\n"
    files = {
        "package.json": manifest("nyc mocha --bail -R dot", packages.MOCHA),
        ".mocharc.json": '{"ui": "tdd", "spec": "spec/*.js"}',
        "src/unit.js": "exports.unit = () => 'kg'",
        "spec/a.js": start
        + "test('unit', () => expect(require('../src/unit').unit()).equal('kg'))",
    }
    check = "test('%s', () => { expect(a.big(10)).to.equal(true) })"
    stub = "sinon.stub(require('../src/unit'), 'unit')\n"
    candidates = {"spec/b.js": start + stub + check % "stubs", "spec/c.js": start + check % "plain"}
    measured = packages.measured_package(tmp_path, data_dir, files, COMMON)
    assert rejections(measured, candidates) == {"stubs": Gate.CLEAN, "plain": None}


@pytest.mark.slow
def test_tests_that_load_built_code_see_each_planted_bug(tmp_path, data_dir):
    scripts = {"test": "node --test", "build": "cp -r src dist"}
    files = {
        "package.json": manifest("", scripts=scripts),
        "test/a.test.js": (NODE_TEST % "../dist/a").replace("11", "10"),
    }
    measured = packages.measured_package(tmp_path, data_dir, files, COMMON)
    assert {result.fate for result in measured.baseline.mutants} == {Fate.KILLED}
    assert "`npm run build` ran before each run" in measured.package.toolchain.notices[0]


@pytest.mark.slow
def test_a_package_with_no_tests_gets_node_test_in_a_test_folder(tmp_path, data_dir):
    measured = packages.measured_package(tmp_path, data_dir, {"package.json": "{}"}, COMMON)
    path = measured.package.writer.new_path(COMMON.path)
    assert path == "test/a.test.js"
    test = source(NODE_TEST % "../src/a").replace("11", "10")
    assert rejections(measured, {path: test}) == {"is big": None}


LOCAL = {
    "vendor/ten/package.json": '{"name": "ten", "version": "1.0.0"}',
    "vendor/ten/index.js": "module.exports = 10",
}
LOCKS = {
    "npm": {
        "package-lock.json": json.dumps(
            {
                "lockfileVersion": 3,
                "packages": {
                    "": {"devDependencies": {"ten": "file:vendor/ten"}},
                    "node_modules/ten": {"resolved": "vendor/ten", "link": True},
                    "vendor/ten": {"version": "1.0.0", "dev": True},
                },
            }
        )
    },
    "pnpm@8": {
        "pnpm-lock.yaml": """
            lockfileVersion: '6.0'
            settings: {autoInstallPeers: true, excludeLinksFromLockfile: false}
            devDependencies:
              ten: {specifier: 'file:vendor/ten', version: 'file:vendor/ten'}
            packages:
              file:vendor/ten:
                resolution: {directory: vendor/ten, type: directory}
                name: ten
                dev: true
        """
    },
    "yarn@1": {"yarn.lock": '# yarn lockfile v1\n\n"ten@file:vendor/ten":\n  version "1.0.0"\n'},
}


@pytest.mark.parametrize("manager", slow_except(LOCKS, "npm"))
def test_the_lock_file_chooses_the_manager_and_stays_as_it_is(tmp_path, data_dir, manager):
    files = (
        LOCAL
        | LOCKS[manager]
        | {"package.json": manifest("node --test", {"ten": "file:vendor/ten"})}
    )
    files["test/a.test.js"] = (NODE_TEST % "../src/a").replace("11", "require('ten')")
    project = packages.project_of(tmp_path, data_dir, files, COMMON)
    assert passes(JAVASCRIPT.set_up(project).toolchain, "test/a.test.js")
    (lock,) = LOCKS[manager]
    assert (project.workspace.tree / lock).read_bytes() == project.workspace.read(lock)
    marks = {"npm": ".package-lock.json", "pnpm@8": ".modules.yaml", "yarn@1": ".yarn-integrity"}
    assert (project.workspace.tree / "node_modules" / marks[manager]).exists()


@pytest.mark.slow
def test_a_yarn_workspace_links_to_the_copy_under_test(tmp_path, data_dir):
    files = {
        "package.json": manifest("node --test", workspaces=["libs/*"], packageManager="yarn@4.5.3"),
        "libs/size/package.json": '{"name": "@shop/size", "main": "src/a.js"}',
        "libs/size/test/a.test.js": (NODE_TEST % "@shop/size").replace("11", "10"),
    }
    change = COMMON.model_copy(update={"path": "libs/size/src/a.js"})
    measured = packages.measured_package(tmp_path, data_dir, files, change)
    assert Fate.KILLED in {result.fate for result in measured.baseline.mutants}


@pytest.mark.slow
def test_the_root_builds_the_members_that_have_no_script_of_their_own(tmp_path, data_dir):
    scripts = {"test": "node --test", "build": "cp libs/ten/source.js libs/ten/built.js"}
    root = {"workspaces": ["libs/*"], "scripts": scripts, "devDependencies": {"ten": "*"}}
    files = {
        "package.json": json.dumps(root),
        "libs/ten/package.json": '{"name": "ten", "version": "1.0.0", "main": "built.js"}',
        "libs/ten/source.js": "module.exports = 10",
        "libs/size/package.json": '{"name": "size", "version": "1.0.0"}',
        "libs/size/test/a.test.js": "const ten = require('ten')\n"
        + (NODE_TEST % "../src/a").replace("11", "ten"),
    }
    change = COMMON.model_copy(update={"path": "libs/size/src/a.js"})
    measured = packages.measured_package(tmp_path, data_dir, files, change)
    assert Fate.KILLED in {result.fate for result in measured.baseline.mutants}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"package.json": manifest("ava")}, "the tests run with ava"),
        ({"package.json": "{"}, "package.json failed: it is not JSON"),
        ({"package.json": manifest("jest")}, 'dependencies = ["jest"]'),
        ({"package.json": manifest("mocha", {"mocha": "0.0.0-none"})}, "not have mocha@0.0.0-none"),
        (
            {"package.json": manifest("mocha", {"ms": "2.1.3"}), **LOCKS["npm"]},
            "the lock file does not match package.json",
        ),
        (
            {"package.json": manifest("node --test"), "test/a.js": NODE_TEST % "../dist/a"},
            "the tests load a built or installed copy",
        ),
    ],
)
def test_a_package_that_cannot_be_set_up_is_told_why(tmp_path, data_dir, files, said):
    with pytest.raises(SetupError) as caught:
        packages.set_up(tmp_path, data_dir, files, COMMON)
    assert said in str(caught.value)


@pytest.mark.slow
def test_a_lock_file_that_npm_cannot_read_is_a_notice(tmp_path, data_dir):
    files = {"package.json": manifest("node --test"), "package-lock.json": '{"packages": {'}

    measured = packages.measured_package(tmp_path, data_dir, files, COMMON)

    assert "npm cannot read the lock file" in measured.package.toolchain.notices[0]


@pytest.mark.slow
def test_the_cis_command_is_used_where_the_test_script_cannot_start(tmp_path, data_dir):
    scripts = {"test": "jest --config gone.js", "test-unit": "jest --config unit.json"}
    files = {
        "package.json": manifest("", packages.JEST, scripts=scripts),
        "unit.json": "{}",
        "src/a.test.js": "test('is big', () => expect(require('./a').big(11)).toBe(true))",
        ".github/workflows/js.yml": "on: push\njobs: {js: {steps: [run: npm run test-unit]}}",
    }
    toolchain = packages.set_up(tmp_path, data_dir, files, COMMON).toolchain
    assert toolchain.own_command == "jest --config unit.json"
    assert passes(toolchain, "src/a.test.js")
