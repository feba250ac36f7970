"""One Python change the whole way on both stand-ins: opened, reviewed, approved, pushed and run.

python -m benchmarks.whole_loop CASE [--generator keyless|claude] [--model-url URL]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from uv import find_uv_bin

from benchmarks.corpus import build_case
from tests.fakes.forges import FAKES
from tests.repos import git
from tests.scenarios.service import Service
from tests.scenarios.world import live_review, reply_to


def case_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("case", help="a corpus case, or a repository with `main` and `change`")
    parser.add_argument("--generator", default="keyless")
    parser.add_argument("--model-url", help="a Messages API, which is sent a dummy key")
    parser.add_argument("--data-dir", type=Path, help="keeps environments between runs")
    return parser


@contextmanager
def serving_case(options, forge_name):
    """The real service, and a stand-in's repository that holds the case."""
    with tempfile.TemporaryDirectory() as name, FAKES[forge_name](Path(name, "forge")) as forge:
        folder, case = Path(name), Path(options.case)
        source = case.absolute() if case.is_dir() else build_case(options.case, folder / "case")
        env = forge.env | {"TESTWRIGHT_GENERATOR": options.generator}
        # Set even when unused, so that the user's own key and address are never picked up.
        env |= {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": options.model_url or forge.url}
        if options.data_dir:
            env["TESTWRIGHT_DATA_DIR"] = str(options.data_dir.absolute())
        with Service(env, folder, workers=1) as service:
            forge.send_webhooks_to(service.url)
            yield service, forge.create_repo(source=source), folder


def open_change(service, repo, branch="change"):
    """The pull request once it has been reviewed, and that run's result."""
    message = git(repo.folder, "log", "-1", "--format=%B", branch)
    title, _, description = message.partition("\n")
    pull = repo.open_pull(branch=branch, title=title, description=description.strip())
    service.wait_idle(service.settings.max_run_seconds + 600)
    return pull, service.store.pulls.load(f"{repo.reference.key}/{pull.number}").live


def passes_in(clone, tests, needs):
    """With plain pytest in a new environment, so that nothing of ours has a say."""
    report = clone.parent / "report.xml"
    packages = [f"--with={name}" for name in ("pytest", *needs)]
    uv = [find_uv_bin(), "run", "-q", "--no-project", "--isolated", "--with-editable=.", *packages]
    names = [f"{test.file}::{test.name}" for test in tests]
    pytest = ["python", "-m", "pytest", "-q", "-o", "addopts=", f"--junitxml={report}", *names]
    if subprocess.run([*uv, *pytest], cwd=clone).returncode:
        return False
    suite = ElementTree.parse(report).find("testsuite")
    return int(suite.get("tests")) >= len(tests) and suite.get("skipped") == "0"


def go_the_whole_way(options, forge_name):
    with serving_case(options, forge_name) as (service, repo, folder):
        started = time.monotonic()
        pull, live = open_change(service, repo)
        print(live_review(pull) if live else "No review was posted.")
        if not live or not live.tests:
            return False
        approval = pull.comment("/approve-tests", by="maintainer")
        service.wait_idle()
        print(reply_to(pull, approval))
        if len(pull.bot_commits) != 1:
            return False
        clone = repo.clone(folder / "clone", pull.branch)
        passed = passes_in(clone, live.tests, options.needs)
        seconds = time.monotonic() - started
        verdict = "pass" if passed else "DO NOT pass"
        print(f"{forge_name}: {len(live.tests)} tests {verdict} in a fresh clone, {seconds:.0f} s")
        return passed


def main():
    parser = case_parser(__doc__)
    parser.add_argument("--needs", nargs="*", default=[], help="packages that its tests import")
    options = parser.parse_args()
    results = [go_the_whole_way(options, name) for name in FAKES]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
