"""What the Forge protocol promises, on both forges."""

import pytest
from structlog.testing import capture_logs

from bot.forges.errors import NotFoundError, PermanentError, RefusedError, TransientError
from bot.forges.values import CommitStatus, User
from gates.values import TestFile as File
from tests.bot.forges.conftest import active_repositories
from tests.fakes.forges import only_on

MARKER = "<!-- ours -->"


def user(forge, login):
    return User(id=forge.user_id(login), login=login)


def test_a_pull_request_reads_the_same_on_every_forge(client, repo):
    pr = repo.open_pull({"a.py": "a = 1\n"}, title="Add a", labels=("bug",), branch="add-a")
    fork = repo.open_pull({"b.py": "b = 1\n"}, author="stranger", fork=True, draft=True)

    one, other = client.pull(pr.number), client.pull(fork.number)

    assert (one.title, one.description, one.labels) == ("Add a", "", ("bug",))
    assert (one.head, one.head_branch, one.base_branch) == (pr.head, "add-a", "main")
    assert (one.author.login, one.is_open, one.is_draft, one.is_fork) == ("dev", True, False, False)
    assert (other.author.login, other.is_draft, other.is_fork) == ("stranger", True, True)
    with pytest.raises(NotFoundError):
        client.pull(99)


def test_the_sweep_sees_repositories_open_pulls_and_recent_comments(forge, host, client, repo, pr):
    forge.create_repo("acme/old").archived = True
    repo.open_pull({"b.py": "b = 1\n"}).close()
    pr.comment("earlier")
    pr.comment("/approve-tests")
    pr.edit_comment(pr.comment("harmless"), "/reject-tests")
    pr.push({"more.py": "x = 1\n"})
    since = client.comments(pr.number)[1].created_at

    assert active_repositories(host) == [repo.reference]
    assert [pull.number for pull in client.open_pulls()] == [pr.number]
    assert [(one.body, one.edited) for one in client.comments(pr.number, since)] == [
        ("/approve-tests", False),
        ("/reject-tests", True),
    ]


def test_our_review_is_found_past_the_first_page_and_a_copy_is_not(client, pr, pull):
    for number in range(120):
        pr.comment(f"remark {number}")
    pr.comment(f"a copy {MARKER}", kind="review")
    client.reply(pr.number, "unmarked")
    review = client.post_review(pull, f"tests {MARKER}")
    reply = client.reply(pr.number, f"pushed {MARKER}")

    assert client.own_comments(pr.number, MARKER) == [review, reply]
    assert review.author == client.identity()
    assert review.created_at < reply.created_at


def test_every_kind_of_post_can_be_edited_until_it_is_deleted(client, pr, pull):
    posts = [client.post_review(pull, "old"), client.reply(pr.number, "old")]
    posts.append(client.post_inline(pull, "shop.py", 10, "old"))

    for post in posts:
        client.edit(pr.number, post.id, "new")

    assert [note.body for note in pr.bot_notes] == ["new"] * 3
    pr.delete_comment(pr.bot_notes[0])
    with pytest.raises(NotFoundError):
        client.edit(pr.number, posts[0].id, "newer")


def test_a_body_fits_up_to_the_stated_limit(client, pr, pull):
    client.post_review(pull, "x" * client.max_body_bytes)

    with pytest.raises(RefusedError, match="too long"):
        client.post_review(pull, "x" * client.max_body_bytes * 2)
    assert len(pr.bot_notes) == 1


@pytest.mark.parametrize("kind", ["comment", "inline"])
def test_a_reaction_can_be_repeated(client, pr, kind):
    note = pr.comment("/approve-tests", kind=kind)
    [comment] = client.comments(pr.number)

    for reaction in ("seen", "seen", "done", "refused"):
        client.react(pr.number, comment.id, reaction)

    assert note.reactions == ["eyes", "rocket", "confused"]


def test_write_access_is_asked_of_the_forge_each_time(forge, client, repo):
    repo.set_role("reader", "read")
    repo.set_role("owner", "admin")
    logins = ("dev", "owner", "reader", "stranger")
    assert [one for one in logins if client.can_write(user(forge, one))] == ["dev", "owner"]

    repo.set_role("dev", None)
    assert not client.can_write(user(forge, "dev"))
    assert not client.can_write(User(id=1, login="owner"))

    forge.fail("permission", 500)
    with pytest.raises(TransientError):
        client.can_write(user(forge, "owner"))


def test_config_comes_from_the_default_branch(client, pr):
    pr.push({".testwright.toml": "max_tests = 99\n", "a b/größe#.py": b"\xe9"})

    assert client.read_file(".testwright.toml") == b"max_tests = 3\n"
    assert client.read_file("a b/größe#.py") is None
    assert client.read_file("a b/größe#.py", pr.head) == b"\xe9"


def test_a_remark_lands_on_added_and_context_lines_and_nowhere_else(client, pr, pull):
    for path, line in [("shop.py", 10), ("shop.py", 13), ("shop.py", 25), ("other.py", 1)]:
        client.post_inline(pull, path, line, "Is this intended?")

    assert [(note.path, note.line) for note in pr.bot_notes] == [("shop.py", 10), ("shop.py", 13)]


@only_on("gitlab")
def test_no_thread_is_opened_where_it_would_block_the_merge(client, repo, pr):
    repo.threads_block_merging = True

    assert client.post_inline(client.pull(pr.number), "shop.py", 10, "Intended?") is None


@only_on("gitlab")
def test_no_remark_is_made_before_gitlab_has_the_diff(forge, client, pull):
    forge.diff_is_ready = False

    assert client.post_inline(pull, "shop.py", 10, "Intended?") is None


@only_on("gitlab")
def test_a_merge_request_that_has_no_head_yet_is_asked_for_again(client, pr):
    pr.head = None
    pr.forge.diff_is_ready = False

    assert client.open_pulls() == []
    with pytest.raises(TransientError, match="preparing"):
        client.pull(pr.number)


@only_on("github")
def test_an_installation_that_refuses_us_is_logged_and_does_not_end_the_sweep(forge, host, pr):
    forge.fail("token", 403)

    with capture_logs() as lines:
        assert [active_repositories(host), active_repositories(host)] == [[], [pr.repo.reference]]
    assert [line["where"] for line in lines] == ["GitHub installation acme"]


ADDITIONS = {
    "after an added line": {b"added = 0\n": b"added = 0\n\n\ndef test():\n    '```'\n"},
    "in two places": {b"line_8 =": b"import a\nline_8 =", b"line_12 =": b"b = 1\nline_12 ="},
    "just above the hunk": {b"line_7 =": b"first = 1\nline_7 ="},
}


@pytest.mark.parametrize("addition", ADDITIONS)
def test_one_click_on_a_suggestion_gives_the_proven_bytes(client, repo, pr, pull, addition):
    content = repo.read("shop.py", pr.head)
    for old, new in ADDITIONS[addition].items():
        content = content.replace(old, new)

    assert client.suggest(pull, File(path="shop.py", content=content), "Add tests")
    pr.apply_suggestion(*pr.bot_notes)

    assert repo.read("shop.py", pr.head) == content


def test_nothing_is_suggested_outside_the_diff_or_for_a_new_file(client, repo, pr, pull):
    appended = repo.read("shop.py", pr.head) + b"last = 1\n"

    assert client.suggest(pull, File(path="shop.py", content=appended), "Add") is None
    assert client.suggest(pull, File(path="new.py", content=b"x = 1\n"), "Add") is None
    assert pr.bot_notes == []


@only_on("github")
def test_one_check_run_follows_a_run_and_a_new_run_gets_another(client, pr):
    for state in ("queued", "running", "success", "success"):
        client.set_status(pr.head, CommitStatus(state=state, title=state, summary="é" * 70_000))
    assert [(one.status, one.conclusion) for one in pr.checks] == [("completed", "success")]

    client.set_status(pr.head, CommitStatus(state="running", title="Again"))
    assert pr.checks[-1].status == "in_progress"
    client.set_status(pr.head, CommitStatus(state="neutral", title="Failed"))
    assert [one.conclusion for one in pr.checks] == ["success", "neutral"]


@only_on("gitlab")
def test_gitlab_gets_no_status_that_could_pass_for_ci(forge, client, pr):
    client.set_status(pr.head, CommitStatus(state="success", title="Done"))

    assert forge.calls == []


def test_a_write_that_fails_is_sent_once_and_can_be_read_back(forge, client, pr, pull):
    forge.fail("post", 502, after_write=True)

    with pytest.raises(TransientError):
        client.post_review(pull, MARKER)

    assert forge.count("post") == len(client.own_comments(pr.number, MARKER)) == 1


def test_a_rate_limit_is_handed_back_with_its_delay(forge, client, pr):
    forge.rate_limit("post", seconds=1800)

    with pytest.raises(TransientError) as limited:
        client.reply(pr.number, "Hello")

    assert (limited.value.retry_after, pr.bot_notes) == (1800, [])


def test_an_expired_token_is_renewed_and_a_revoked_one_is_explained(forge, client, pr, pull):
    forge.expire_tokens()
    client.reply(pr.number, "Hello")
    assert len(pr.bot_notes) == 1

    forge.expire_tokens()
    forge.revoked = True
    with pytest.raises(PermanentError, match="TESTWRIGHT_"):
        client.reply(pr.number, "Hello")


def test_a_repository_renamed_since_the_event_is_still_reached(forge, client, repo, pr, tmp_path):
    repo.path = "acme/store"
    forge.repos = {repo.path: repo}

    assert client.checkout(client.pull(pr.number), tmp_path).head == pr.head


@only_on("github")
def test_a_token_reaches_one_repository_only(forge, host, repo, pr):
    forge.create_repo("acme/other")

    host.open(repo.reference.model_copy(update={"installation": None})).pull(pr.number)

    assert [grant.repository_ids for grant in forge.grants.values()] == [[repo.id]]


@only_on("github")
@pytest.mark.parametrize("state", [{"installed": False}, {"suspended": True}])
def test_a_lost_installation_is_not_mistaken_for_a_missing_file(forge, host, client, state):
    vars(forge).update(state)

    with pytest.raises(PermanentError, match="not installed on acme/shop"):
        client.read_file(".testwright.toml")
    assert active_repositories(host) == []


def test_the_stand_in_records_what_careless_text_would_set_off(forge, client, pr):
    client.reply(pr.number, "```\n/close @quiet\n```\n> /lock\n\n`@code` a@b.c @loud\n\r/merge")

    assert forge.mentions == ["loud"]
    assert forge.quick_actions == (["/merge"] if forge.name == "gitlab" else [])
