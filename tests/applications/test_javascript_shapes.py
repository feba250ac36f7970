"""Suites as JavaScript applications have them."""

import json
from dataclasses import replace

import pytest

from gates.baseline.calibration import own_session
from gates.errors import SetupError
from gates.values import TestFile
from tests.gates.languages.javascript import packages
from tests.gates.languages.javascript.packages import manifest, rejections
from tests.reviews import gate, gates_by_test
from tests.workspaces import changed

pytestmark = pytest.mark.slow

BIG = changed("src/a.js", "exports.big = (n) => n > 10\n", "exports.big = (n) => n >= 10\n")


def test_a_snapshot_counts_only_if_it_is_committed(tmp_path, data_dir):
    test = "test('%s', () => expect(require('./a').big(10)).toMatchSnapshot())"
    snapshot = "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\n"
    files = {
        "package.json": manifest("jest", packages.JEST),
        "src/__snapshots__/b.test.js.snap": snapshot + "exports[`kept 1`] = `true`;\n",
    }
    measured = packages.measured_package(tmp_path, data_dir, files, BIG)

    verdicts = rejections(
        measured, {"src/b.test.js": test % "kept", "src/c.test.js": test % "lost"}
    )

    assert verdicts == {"kept": None, "lost": "passes"}


def test_a_test_with_no_assertion_is_found_out_by_running(tmp_path, data_dir):
    bodies = {"unused": "expect(big(10))", "uncalled": "expect(big(10)).toBeTruthy"}
    tests = "".join(f"test('{name}', () => {{ {body} }})\n" for name, body in bodies.items())
    files = {"package.json": manifest("jest", packages.JEST)}
    measured = packages.measured_package(tmp_path, data_dir, files, BIG)

    verdicts = rejections(measured, {"src/b.test.js": f"const {{ big }} = require('./a')\n{tests}"})

    assert verdicts == dict.fromkeys(bodies, "content")


def test_vitest_with_a_set_up_file_from_a_package_a_throwing_query_and_fake_timers(
    tmp_path, data_dir
):
    needed = {"jsdom": "26.1.0", "@testing-library/dom": "10.4.0"}
    needed |= {"@testing-library/jest-dom": "6.6.3", **packages.VITEST}
    settings = {"environment": "jsdom", "setupFiles": ["@testing-library/jest-dom/vitest"]}
    files = {
        "package.json": manifest("vitest run", needed, type="module"),
        "vitest.config.js": f"export default {json.dumps({'test': settings})}",
    }
    label = "export const show = (n) => { document.body.innerHTML = `<p>${%s}</p>` }\n"
    change = changed("src/a.js", label % "n", label % "n || 'Sold out'")
    test = """
        import { screen } from '@testing-library/dom'
        import { beforeEach, test, vi } from 'vitest'
        import { show } from './a.js'

        beforeEach(() => { vi.useFakeTimers() })

        test('says so', () => {
          show(0)
          screen.getByText('Sold out')
        })
    """
    measured = packages.measured_package(tmp_path, data_dir, files, change)

    assert rejections(measured, {"src/a.test.js": test}) == {"says so": None}


@pytest.mark.parametrize(("include", "problems", "notices"), [("src", 1, 0), ("src/a.ts", 0, 1)])
def test_types_are_checked_with_the_settings_that_cover_the_test(
    tmp_path, data_dir, include, problems, notices
):
    test = TestFile(path="src/a.test.ts", content=b"export const n: number = 'one'\n")
    files = {
        "package.json": manifest("vitest run", packages.VITEST | {"typescript": "5.6.3"}),
        "tsconfig.json": '{"files": [], "references": [{"path": "./tsconfig.app.json"}]}',
        "tsconfig.app.json": json.dumps({"compilerOptions": {"types": []}, "include": [include]}),
    }
    change = changed("src/a.ts", "export const a = 1\n", "export const a = 2\n")
    toolchain = packages.set_up(tmp_path, data_dir, files, change).toolchain

    assert len(toolchain.lint([test])) == problems
    assert sum("no type check was made" in notice for notice in toolchain.notices) == notices


def test_bun_s_lock_file_decides_the_versions(tmp_path, data_dir):
    lock = {
        "lockfileVersion": 1,
        "workspaces": {"": {"name": "shop", "devDependencies": {"ms": "^2.0.0"}}},
        "packages": {"ms": ["ms@2.1.1", "", {}, ""]},
    }
    files = {
        "package.json": manifest("node --test", {"ms": "^2.0.0"}),
        "bun.lock": json.dumps(lock),
    }

    packages.set_up(tmp_path, data_dir, files, BIG)

    installed = json.loads((tmp_path / "tree/node_modules/ms/package.json").read_text())
    assert installed["version"] == "2.1.1"


def test_bun_s_own_runner_is_named_as_unsupported(tmp_path, data_dir):
    with pytest.raises(SetupError, match="the tests run with bun test"):
        packages.set_up(tmp_path, data_dir, {"package.json": manifest("bun test")}, BIG)


def test_a_test_that_passes_only_beside_our_probe_fails_the_own_command(tmp_path, data_dir):
    head = "const assert = require('assert')\nconst { test } = require('node:test')\n"
    files = {
        "package.json": manifest("node --test"),
        "test/a.test.js": f"{head}test('runs', () => {{}})\n",
    }
    toolchain = packages.set_up(tmp_path, data_dir, files, BIG).toolchain
    test = f"{head}test('watched', () => assert.ok(globalThis.__testwright))\n"
    session = replace(own_session(["test/b.test.js"], 0), overlay={"test/b.test.js": test.encode()})

    (report,) = toolchain.run([session])

    assert [case.status for case in report.trials[0].cases] == ["failed"]


def test_pnpm_installs_only_the_workspaces_that_the_package_needs(tmp_path, data_dir):
    absent = {"testwright-no-such-package": "1.0.0"}
    # Without a lock file, pnpm looks up every workspace's dependencies in order to write one.
    lock = """
        lockfileVersion: '9.0'
        importers:
          .: {}
          apps/api: {}
          apps/web:
            dependencies:
              testwright-no-such-package: {specifier: 1.0.0, version: 1.0.0}
        packages:
          testwright-no-such-package@1.0.0:
            resolution: {integrity: sha1-2jmj7l5rSw0yVb/vlWAYkK/YBwk=}
        snapshots:
          testwright-no-such-package@1.0.0: {}
    """
    files = {
        "package.json": json.dumps({"name": "root", "packageManager": "pnpm@10.34.10"}),
        "pnpm-lock.yaml": lock,
        "pnpm-workspace.yaml": "packages: ['apps/*']\n",
        "apps/api/package.json": manifest("node --test"),
        "apps/web/package.json": json.dumps({"name": "web", "dependencies": absent}),
    }
    change = BIG.model_copy(update={"path": "apps/api/a.js", "old_path": "apps/api/a.js"})

    assert packages.set_up(tmp_path, data_dir, files, change).toolchain.own_command == "node --test"


NODE_TEST = "const assert = require('assert')\nconst { test } = require('node:test')\n"
NODE_APP = {"package.json": '{"name": "shop", "scripts": {"test": "node --test"}}'}


def test_a_data_file_that_the_code_loads_is_code(tmp_path, data_dir):
    code = "exports.fee = (zone) => require('./fees.json')[zone]\n"
    base = NODE_APP | {"fee.js": code, "fees.json": '{"near": 1, "far": 5}'}
    tests = "".join(
        f"test('{zone}', () => assert.equal(require('../fee').fee('{zone}'), {fee}))\n"
        for zone, fee in (("near", 1), ("far", 6))
    )
    head = {"fees.json": '{"near": 1, "far": 6}'}

    result = gate(tmp_path, data_dir, {"fee.test.js": NODE_TEST + tests}, base=base, head=head)

    assert gates_by_test(result) == {"near": "relevant", "far": None}


def test_the_redis_of_the_ci_is_started_and_emptied_for_each_run(tmp_path, data_dir):
    count = """
        exports.visit = () => new Promise((resolve) => {
          const redis = require('net').connect(6379, process.env.REDIS_HOST)
          redis.once("data", (reply) => { redis.destroy(); resolve(+String(reply).slice(1)) })
          redis.write('INCRBY visits %d\\r\\n')
        })
    """
    workflow = """
        jobs:
          test:
            services: {cache: {image: redis}}
            env: {REDIS_HOST: cache}
            steps: [{run: npm test}]
    """
    base = NODE_APP | {"count.js": count % 1, ".github/workflows/ci.yml": workflow}
    test = "test('visit', async () => assert.equal(await require('../count').visit(), 2))\n"
    tests, head = {"count.test.js": NODE_TEST + test}, {"count.js": count % 2}

    assert gates_by_test(gate(tmp_path, data_dir, tests, base=base, head=head)) == {"visit": None}


def test_finding_nothing_is_a_result(tmp_path, data_dir):
    code = "exports.find = (names, name) => names.find((each) => each === name)\n"
    test = "test('none', () => expect(require('./a').find(['a'], 'b')).toBeUndefined())"
    files = {"package.json": manifest("jest", packages.JEST)}
    measured = packages.measured_package(tmp_path, data_dir, files, changed("src/a.js", "", code))

    assert rejections(measured, {"src/b.test.js": test}) == {"none": None}


def test_what_the_test_script_generates_first_is_there(tmp_path, data_dir):
    scripts = {"table": "echo exports.most=10 > src/table.js", "lint": "exit 1"}
    scripts["test"] = "npm run lint && npm run table && node --test"
    test = """
        const { most } = require('../src/table')
        require('node:test')('%s', () => require('assert').equal(require('../src/a').big(%s), true))
    """
    base = {
        "package.json": manifest("", scripts=scripts),
        "src/a.js": BIG.before,
        "dist/a.js": BIG.before,
        "test/a.test.js": test % ("above", "most + 1"),
    }
    head = {"src/a.js": BIG.after, "dist/a.js": BIG.after}

    result = gate(tmp_path, data_dir, {"b.test.js": test % ("at", "most")}, base=base, head=head)

    assert gates_by_test(result) == {"at": None}
    assert {warning.path for warning in result.warnings if warning.kind == "unguarded"} <= {
        "src/a.js"
    }
