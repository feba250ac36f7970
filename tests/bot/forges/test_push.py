import shutil
import subprocess

import pytest

from bot.forges.errors import (
    ForkError,
    HeadMovedError,
    PermanentError,
    ProtectedBranchError,
    RefusedError,
    TransientError,
)
from bot.forges.registry import open_hosts
from bot.forges.values import NewCommit
from gates.values import TestFile as File
from tests.fakes.forges import only_on
from tests.repos import commit, git

FILES = {
    "tests/test größe.py": b"def test_it():\r\n    assert '\xe9'\r\n",
    "shop.py": b"kept = 1\n",
}
MESSAGE = "test: cover shop\n\nSigned-off-by: Testwright <bot@example.com>"


def new_commit(pull, files=FILES, message=MESSAGE):
    listed = tuple(File(path=path, content=content) for path, content in files.items())
    return NewCommit(parent=pull.head, message=message, files=listed)


def test_a_push_adds_one_commit_with_exactly_the_given_bytes(client, repo, pr, pull):
    made = client.push(pull, new_commit(pull))

    assert pr.bot_commits == [made] == [repo.head(pr.branch)]
    assert git(repo.folder, "log", "-1", "--format=%P %B", made) == f"{pull.head} {MESSAGE}"
    assert {path: repo.read(path, made) for path in FILES} == FILES
    assert len(git(repo.folder, "diff", "--name-only", pull.head, made).splitlines()) == 2


RACES = {
    "advance": lambda pr: pr.push({"more.py": "x = 1\n"}),
    "rewrite": lambda pr: pr.rebase(),
    "rewind": lambda pr: pr.rewind(),
    "delete": lambda pr: pr.delete_branch(),
}


@pytest.mark.parametrize("race", RACES)
def test_what_a_person_does_just_before_the_push_survives(forge, client, repo, pr, pull, race):
    theirs = []
    forge.before("push", lambda: (RACES[race](pr), theirs.append(repo.head(pr.branch))))

    with pytest.raises(HeadMovedError):
        client.push(pull, new_commit(pull))

    assert [repo.head(pr.branch)] == theirs
    assert pr.bot_commits == []


def test_a_push_whose_answer_was_lost_is_found_under_later_commits(forge, client, pr, pull):
    forge.fail("push", after_write=True)
    with pytest.raises(TransientError):
        client.push(pull, new_commit(pull))
    pr.push({"more.py": "x = 1\n"})

    assert [client.push(pull, new_commit(pull))] == pr.bot_commits
    assert [client.find_pushed(pull, new_commit(pull))] == pr.bot_commits


def test_another_commit_on_the_same_parent_is_not_taken_for_ours(client, pr, pull):
    pr.push(FILES | {"extra.py": b"x = 1\n"}, MESSAGE)

    assert client.find_pushed(pull, new_commit(pull)) is None
    with pytest.raises(HeadMovedError):
        client.push(pull, new_commit(pull))


def test_a_protected_branch_is_refused_even_if_the_bot_could_push(client, repo, pr, pull):
    repo.protect(pr.branch)

    with pytest.raises(ProtectedBranchError):
        client.push(pull, new_commit(pull))
    assert repo.head(pr.branch) == pull.head


def test_rules_that_let_every_writer_push_are_no_refusal(forge, client, repo, pr, pull):
    repo.rules = ["deletion", "non_fast_forward", "required_signatures", "copilot_code_review"]
    if forge.name == "gitlab":
        repo.protect(pr.branch)
        repo.open_to_developers.add(pr.branch)

    assert [client.push(pull, new_commit(pull))] == pr.bot_commits
    assert client.commit_refusal(pull) is None


@only_on("github")
@pytest.mark.parametrize("rule", ["update", "pull_request", "required_status_checks"])
def test_a_rule_that_limits_who_may_push_is_a_refusal(client, repo, pr, pull, rule):
    repo.rules = ["deletion", rule]

    assert isinstance(client.commit_refusal(pull), ProtectedBranchError)
    with pytest.raises(ProtectedBranchError):
        client.push(pull, new_commit(pull))


def test_a_refusal_is_known_before_any_commit_is_tried(client, repo, pr, pull):
    forked = repo.open_pull({"a.py": "a = 1\n"}, author="stranger", fork=True)
    assert client.commit_refusal(pull) is None
    repo.protect(pr.branch)

    assert isinstance(client.commit_refusal(pull), ProtectedBranchError)
    assert isinstance(client.commit_refusal(client.pull(forked.number)), ForkError)


def test_a_closed_pull_request_gets_no_commit(client, pr):
    pr.close()
    pull = client.pull(pr.number)

    with pytest.raises(RefusedError, match="closed"):
        client.push(pull, new_commit(pull))


def test_a_forks_main_is_never_pushed_to_ours(forge, client, repo):
    main = repo.head("main")
    pr = repo.open_pull({"a.py": "a = 1\n"}, author="stranger", fork=True, branch="main")
    pull = client.pull(pr.number)

    with pytest.raises(ForkError):
        client.push(pull, new_commit(pull))
    assert (repo.head("main"), forge.count("push")) == (main, 0)


def test_a_receive_hooks_words_reach_the_caller_and_decide_nothing(client, repo, pull):
    repo.receive_hook("""
        read old new ref
        git log -1 --format=%B $new | grep -q ^Signed-off-by && exit
        echo "sign-off missing (stale info), Authentication failed" >&2; exit 1
    """)

    with pytest.raises(RefusedError, match="sign-off missing"):
        client.push(pull, new_commit(pull, message="test: unsigned"))
    assert client.push(pull, new_commit(pull))


def test_a_token_that_expires_just_before_the_push_is_renewed(forge, client, pr, pull):
    forge.before("push", forge.expire_tokens)

    assert [client.push(pull, new_commit(pull))] == pr.bot_commits


@only_on("gitlab")
def test_a_push_keeps_modes_and_submodules(client, repo, pr, tmp_path):
    clone = repo.clone(tmp_path / "clone", pr.branch)
    (clone / "shop.py").chmod(0o755)
    (clone / "vendor").mkdir()
    git(clone, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    head = commit(clone, {})
    git(clone, "push", "-q", "origin", "HEAD:refs/heads/staging")
    repo.move(pr.branch, head)
    pull = client.pull(pr.number)

    made = client.push(pull, new_commit(pull))

    modes = git(repo.folder, "ls-tree", "--format=%(objectmode)", made, "shop.py", "vendor")
    assert modes.split() == ["100755", "160000"]


@only_on("gitlab")
@pytest.mark.parametrize("path", ["../outside.py", ".git/hooks/pre-push"])
def test_a_path_that_git_forbids_is_an_error_and_not_an_empty_commit(client, pr, pull, path):
    with pytest.raises(PermanentError, match="could not be made"):
        client.push(pull, new_commit(pull, {path: b"x"}))
    assert pr.bot_commits == []


@only_on("gitlab")
@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="git signs with ssh-keygen")
def test_commits_are_signed_with_the_operators_key(forge, repo, pull, tmp_path):
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers = tmp_path / "signers"
    signers.write_text(f"{forge.bot}@example.com {key.with_suffix('.pub').read_text()}")
    host = open_hosts(forge.settings(gitlab_commit_key_file=key))["gitlab"]

    made = host.open(repo.reference).push(pull, new_commit(pull))

    trust = ("-c", f"gpg.ssh.allowedSignersFile={signers}")
    assert git(repo.folder, *trust, "log", "-1", "--format=%G?", made) == "G"
