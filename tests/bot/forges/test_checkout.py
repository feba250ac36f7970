import base64
import subprocess

import pytest

from bot.forges.errors import HeadMovedError, PermanentError, TransientError
from tests.repos import git


def test_a_checkout_has_the_head_and_the_tips_of_base_and_default(client, repo, tmp_path):
    fork_point = repo.commit("release", {"version.py": "v = 1\n"})
    pr = repo.open_pull({"fix.py": "x = 1\n"}, base="release")
    base = repo.commit("release", {"version.py": "v = 2\n"})
    trusted = repo.commit("main", {"later.py": "y = 1\n"})

    found = client.checkout(client.pull(pr.number), tmp_path / "repo")

    assert (found.head, found.base, found.trusted) == (pr.head, base, trusted)
    assert git(found.repo, "merge-base", found.base, found.head) == fork_point


def test_a_forks_main_is_fetched_from_the_pull_requests_ref(client, repo, tmp_path):
    pr = repo.open_pull({"a.py": "a = 1\n"}, author="stranger", fork=True, branch="main")

    found = client.checkout(client.pull(pr.number), tmp_path)

    assert (found.head, found.base) == (pr.head, repo.head("main"))
    assert git(found.repo, "show", f"{found.head}:a.py") == "a = 1"


def add_commits(repo, count):
    one = "commit refs/heads/main\ncommitter D <d@example.com> now\ndata 1\nx\n"
    script = f"{one}from {repo.head()}\n" + one * (count - 1)
    command = ["git", "-C", repo.folder, "fast-import", "--quiet", "--date-format=now"]
    subprocess.run(command, input=script, text=True, check=True)
    return repo.head()


def test_history_is_fetched_only_as_deep_as_the_merge_base_needs(client, repo, tmp_path):
    fork_point = add_commits(repo, 200)
    pull = client.pull(repo.open_pull({"fix.py": "x = 1\n"}).number)
    near = client.checkout(pull, tmp_path / "near")
    add_commits(repo, 200)
    far = client.checkout(pull, tmp_path / "far")

    assert int(git(near.repo, "rev-list", "--count", "--all")) < 100
    assert git(far.repo, "merge-base", far.base, far.head) == fork_point


def test_a_checkout_of_a_head_that_was_replaced_says_so(client, pr, pull, tmp_path):
    pr.push({"more.py": "x = 1\n"})

    with pytest.raises(HeadMovedError):
        client.checkout(pull, tmp_path)


@pytest.mark.parametrize("lag", [("{}", "main"), ("-d", "{}")], ids=["behind", "missing"])
def test_a_ref_that_lags_behind_the_api_is_worth_another_try(client, repo, pull, tmp_path, lag):
    git(repo.folder, "update-ref", *(word.format(pull.head_ref) for word in lag))

    with pytest.raises(TransientError, match="not yet"):
        client.checkout(pull, tmp_path)


def test_no_token_is_left_on_disk_or_passed_as_an_argument(
    forge, client, pull, tmp_path, monkeypatch
):
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda a, **k: commands.append(a) or run(a, **k))

    client.checkout(pull, tmp_path)

    tokens = list(forge.grants) if forge.name == "github" else [forge.token]
    tokens += [base64.b64encode(f"x-access-token:{token}".encode()).decode() for token in tokens]
    seen = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    seen += [str(command).encode() for command in commands]
    assert any(b"fetch" in text for text in seen)
    assert not [token for token in tokens for text in seen if token.encode() in text]


def test_git_failures_are_typed(forge, client, pull, tmp_path):
    forge.fail("fetch", 503)
    with pytest.raises(TransientError):
        client.checkout(pull, tmp_path)

    forge.rate_limit("fetch")
    with pytest.raises(TransientError) as limited:
        client.checkout(pull, tmp_path)
    assert limited.value.retry_after

    forge.expire_tokens()
    assert client.checkout(pull, tmp_path).head == pull.head

    forge.expire_tokens()
    forge.revoked = True
    with pytest.raises(PermanentError):
        client.checkout(pull, tmp_path)
