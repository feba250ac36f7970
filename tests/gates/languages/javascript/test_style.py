import json

import pytest

from gates.values import TestFile
from tests.gates.languages.javascript import packages
from tests.gates.languages.javascript.packages import manifest
from tests.repos import source
from tests.workspaces import changed

pytestmark = pytest.mark.slow

CHANGE = changed("src/a.js", "", "exports.big = (n) => n >= 9\n")
TIDY = source("""
    const assert = require('node:assert')
    const { test } = require('node:test')
    const { big } = require('../src/a')

    test('is big', () => {
      assert.ok(big(10))
    })
""")
UNTIDY = source("""
    const assert = require("node:assert");
    const fs = require("node:fs");
    const {test} = require("node:test");
    const {big} = require("../src/a");

    test("is big", () => {
        assert.ok(big(10));
    });
""")
BIOME = {
    "formatter": {"indentStyle": "space", "lineEnding": "crlf"},
    "javascript": {"formatter": {"quoteStyle": "single", "semicolons": "asNeeded"}},
}
TOOLS = {
    "eslint": {
        "package.json": manifest("node --test", {"eslint": "9.17.0", "prettier": "3.4.2"}),
        "eslint.config.js": "module.exports = [{ rules: { eqeqeq: 'error' } }]",
        ".prettierrc": '{"semi": false, "singleQuote": true, "endOfLine": "crlf"}',
    },
    "biome": {
        "package.json": manifest("node --test", {"@biomejs/biome": "1.9.4"}),
        "biome.json": json.dumps(BIOME),
    },
    "standard": {"package.json": manifest("standard && node --test", {"standard": "17.1.2"})},
}


def crlf(text):
    return text.replace("\n", "\r\n").encode()


@pytest.fixture(scope="module", params=TOOLS)
def package(request, tmp_path_factory, data_dir):
    files = TOOLS[request.param] | {"test/a.test.js": crlf(TIDY), "test/old.js": crlf(UNTIDY)}
    tools = packages.set_up(tmp_path_factory.mktemp("package"), data_dir, files, CHANGE)
    return request.param, tools.toolchain


def test_new_lines_are_formatted_as_the_project_does_and_old_lines_are_kept(package):
    added = '\ntest("is small", ()=>{assert.ok(!big(1));\n});\n'
    new, joined = package[1].format(
        [
            TestFile(path="test/a.test-2.js", content=UNTIDY.encode()),
            TestFile(path="test/old.js", content=crlf(UNTIDY + added)),
        ]
    )
    assert new.content == crlf(TIDY)
    assert joined.content.startswith(crlf(UNTIDY))
    # Prettier leaves alone a file that does not follow it, where the linters' fixes still apply.
    assert (b"'is small'" in joined.content) == (package[0] != "eslint")


def test_the_linter_objects_only_to_what_is_new(package):
    tool, toolchain = package
    files = {
        "test/a.test-2.js": crlf(TIDY),
        "test/a.test-3.js": crlf(TIDY.replace("big(10)", "big(10) == 1")),
        "test/old.js": crlf(UNTIDY),
    }
    problems = toolchain.lint([TestFile(path=path, content=text) for path, text in files.items()])
    assert [(p.tool, p.path, p.line) for p in problems] == [(tool, "test/a.test-3.js", 6)]
