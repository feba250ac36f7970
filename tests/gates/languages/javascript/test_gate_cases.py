import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.repos import make_change

CASES = tomllib.loads(Path(__file__).with_name("shipping.toml").read_text())


def test_every_labelled_case_is_judged_as_labelled(tmp_path, data_dir):
    repo = make_change(tmp_path / "repo", CASES["base"], CASES["head"])
    labelled = sorted((*CASES["accept"].items(), *CASES["reject"].items()))
    # A file's name gives no hint of its label.
    names = {f"case-{number}.test.js": name for number, (name, _) in enumerate(labelled)}
    for file, (_, code) in zip(names, labelled, strict=True):
        (tmp_path / file).write_text(f"{CASES['prelude']}\n{code}")

    done = subprocess.run(
        [sys.executable, "-m", "handlers", "gate", repo, *names, "--base", "main", "--json"],
        cwd=tmp_path,
        env=os.environ | {"TESTWRIGHT_DATA_DIR": str(data_dir)},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 1, done.stderr
    verdicts = {names[Path(test["file"]).name]: test for test in json.loads(done.stdout)["tests"]}
    assert verdicts.keys() == dict(labelled).keys()
    wrong = {
        name: verdict["reason"]
        for name, verdict in verdicts.items()
        if verdict["accepted"] != (name in CASES["accept"]) or verdict["gate"] == "could_not_run"
    }
    assert wrong == {}
