import pytest

from gates.contract.language import Outside
from gates.languages.registry import classify
from gates.values import TestFile


@pytest.mark.parametrize(
    ("path", "text", "kinds"),
    [
        ("test_a.py", "from urllib.request import urlopen as get\nget(u)", {Outside.NETWORK}),
        ("test_a.py", "import subprocess as sp\nsp.run(c)", {Outside.PROCESSES}),
        ("test_a.py", "__import__('os').system(c)", {Outside.PROCESSES}),
        ("test_a.py", "from os import environ\nenviron['A']", {Outside.ENVIRONMENT}),
        ("test_a.py", "monkeypatch.setenv('A', '1')", {Outside.ENVIRONMENT}),
        ("test_a.py", "import requests\nraises(requests.HTTPError)\nos.path.join(a)", set()),
        ("test_a.py", "def broken(:", set()),
        ("a.test.js", "globalThis.fetch(u)", {Outside.NETWORK}),
        ("a.test.js", "const { exec } = require('node:child_process')", {Outside.PROCESSES}),
        ("a.test.ts", "import https from 'https'", {Outside.NETWORK}),
        ("a.test.ts", "const token: string = process.env.TOKEN", {Outside.ENVIRONMENT}),
        ("a.test.js", "client.fetch(u); require('./http')", set()),
    ],
)
def test_what_a_file_reaches_for(path, text, kinds):
    language, _ = classify(path)
    uses = language.syntax.outside_uses(TestFile(path=path, content=text.encode()))
    assert {use.kind for use in uses} == kinds
