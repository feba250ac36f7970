import pytest

from tests.bot.generate.reviewing import reviewed
from tests.fakes.model import FakeModel, answer
from tests.gates.languages.javascript.packages import MOCHA, manifest
from tests.repos import make_change

SLUG = "const { slug } = require('../slug')\n\n"
NODE_ASSERT = "const assert = require('assert')\n"


@pytest.mark.slow
def test_another_near_file_takes_the_tests_if_the_command_runs_no_new_one(tmp_path, data_dir):
    word = "it('one word', () => {\n  assert.strictEqual(slug('a'), 'a')\n})\n"
    base = {
        "package.json": manifest("mocha test/slug.js test/other.js", MOCHA),
        "slug.js": "exports.slug = (text) => text\n",
        # The new test cannot join its nearest file, where `assert` means something else.
        "test/slug.js": f"const {{ assert }} = require('chai')\n{SLUG}{word}",
        "test/other.js": f"{NODE_ASSERT}{SLUG}it('nothing', () => assert.ok(!slug('')))\n",
    }
    repo = make_change(tmp_path, base, {"slug.js": "exports.slug = (text) => text.trim()\n"})
    test = "it('trims', () => {\n  assert.strictEqual(slug(' a '), 'a')\n})\n"
    with FakeModel([answer(NODE_ASSERT + SLUG + test)]) as model:
        result = reviewed(repo, model, data_dir)
    assert [file.path for file in result.proposal.files] == ["test/other.js"]
