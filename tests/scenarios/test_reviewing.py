import json
import time

import pytest

from bot.runs.record import load_record
from tests.fakes.forges import only_on, wait_for
from tests.fakes.forges.base import refuse
from tests.scenarios.scripted import TESTS
from tests.scenarios.service import is_running
from tests.scenarios.world import BOTS, live_review, open_world, posts, shop


def test_one_review_stays_live_through_pushes_on_a_long_conversation(world, forge):
    forge.webhooks.hold()
    pull = world.repo(forge).open_pull(shop(total=1))
    opened = forge.webhooks.drop()
    forge.webhooks.hold()
    for number in range(120):
        pull.comment(f"Remark {number}")
    forge.webhooks.drop()
    forge.webhooks.send(opened[0])
    world.settle()
    copied = pull.comment(live_review(pull), by="stranger")
    copy = copied.body

    for files in (shop(total=2), {"README.md": "a"}, shop(total=3), {"README.md": "b"}):
        world.push(pull, files)

    assert "== 3" in live_review(pull)
    assert pull.head[:7] in live_review(pull)
    assert [note.body.count("\n") for note in posts(pull, "retired")] == [2, 2]
    assert len(pull.bot_notes) == 3
    assert copied.body == copy


def test_a_change_with_nothing_to_say_gets_no_post_unless_someone_asks(world, forge):
    pull = world.open(forge, {"README.md": "Words\n"})
    assert (world.runs(pull), pull.bot_notes) == (1, [])

    asked = pull.comment("/generate-tests", by="maintainer")
    world.settle()

    assert "No code changed" in live_review(pull)
    assert len(asked.reactions) == 2


def test_a_rebase_and_a_label_cost_no_generation_and_keep_the_finding(world, forge):
    pull = world.open(forge, shop("# finding", total=1))
    (first,) = posts(pull, "review")

    pull.rebase()
    pull.label("ready")
    world.settle()

    assert posts(pull, "review") == [first]
    assert pull.head[:7] in first.body
    assert "off by one" in first.body
    assert [(note.path, note.line) for note in posts(pull, "finding")] == [("shop.py", 2)]
    assert (world.runs(pull), world.generations(pull)) == (2, 1)


def test_a_draft_waits_until_it_is_ready(world, forge):
    pull = world.open(forge, draft=True)
    assert (world.runs(pull), pull.bot_notes) == (0, [])

    pull.ready()
    world.settle()

    assert "test_total" in live_review(pull)


def test_a_newer_head_stops_the_older_run_and_a_stale_event_does_not(world, forge):
    pull = world.open_held(world.repo(forge))
    older = pull.head
    pull.push(shop(total=2))
    wait_for(lambda: len(world.script.calls(pull, "judge")) == 2)

    pull.announce("pushed", "dev", older)
    forge.webhooks.flush()
    time.sleep(1)
    world.script.release(pull)
    world.settle()

    assert [call["head"] for call in world.script.calls(pull, "review")] == [older, pull.head]
    assert len(pull.bot_notes) == 1
    assert "== 2" in live_review(pull)
    assert all(check.status == "completed" for check in pull.repo.checks)


def test_closing_stops_a_run_even_between_checkpoints(world, forge):
    pull = world.repo(forge).open_pull(shop("# stall", total=1))
    (call,) = wait_for(lambda: world.script.calls(pull, "judge"))

    pull.close()
    world.settle()

    wait_for(lambda: not is_running(call["pid"]))
    assert pull.bot_notes == []
    assert all(check.conclusion == "neutral" for check in pull.checks)


def test_the_bots_own_events_and_another_bots_push_start_no_generation(world, forge):
    pull = world.open(forge)
    world.command(pull, "/approve-tests")
    pull.repo.set_role(BOTS[forge.name], "write")

    pull.comment("/generate-tests", by=BOTS[forge.name])
    pull.comment("/generate-tests", by=forge.bot)
    world.push(pull, shop("# formatted", total=1), by=BOTS[forge.name])
    assert world.runs(pull) == 1

    world.push(pull, shop(total=1, tax=2))
    assert "test_tax" in live_review(pull)


def test_an_outsiders_change_runs_only_for_the_head_that_a_writer_asked_for(world, forge):
    pull = world.open(forge, author="stranger", fork=True)
    assert "needs write access" in world.command(pull, "/generate-tests", by="stranger")
    assert world.runs(pull) == 0

    pull.comment("/generate-tests mind the rounding", by="maintainer")
    world.settle()
    assert world.script.calls(pull, "review")[0]["guidance"] == "mind the rounding"
    assert "test_total" in live_review(pull)

    world.push(pull, shop(total=2))
    assert "head has moved" in world.command(pull, "/approve-tests")
    assert (world.runs(pull), world.script.calls(pull, "prove")) == (1, [])


def test_a_push_behind_a_writers_request_is_not_covered_by_it(world, forge):
    pull = world.open(forge, author="stranger", fork=True)

    forge.webhooks.hold()
    pull.comment("/generate-tests", by="maintainer")
    pull.push(shop(total=2))
    forge.webhooks.release()
    world.settle()

    assert "may have moved" in posts(pull, "reply")[0].body
    assert world.runs(pull) == 0


def test_an_outsiders_push_to_a_writers_fork_waits(world, forge):
    pull = world.open(forge, fork=True)
    world.push(pull, shop(total=2), by="stranger")
    pull.label("unsettling")
    world.sweep(pull.repo)
    assert world.runs(pull) == 1


def test_skipped_labels_authors_and_on_demand_mode_wait_for_a_command(world, forge):
    skips = 'skip_labels = ["chore"]\nskip_authors = ["maintainer"]'
    repo = world.repo(forge, skips)
    pulls = [
        repo.open_pull(shop(total=1), labels=("chore",)),
        repo.open_pull(shop(total=1), author="maintainer"),
        world.open(forge, config='mode = "on_demand"'),
    ]
    assert [(world.runs(pull), pull.bot_notes) for pull in pulls] == [(0, [])] * 3

    for pull in pulls:
        pull.comment("/generate-tests")
    world.settle()

    assert all("test_total" in live_review(pull) for pull in pulls)


def test_shadow_mode_runs_and_records_but_writes_nothing(world, forge):
    pull = world.open(forge, config='mode = "shadow"')
    note = pull.comment("/approve-tests")
    world.settle()

    usage = {each.key: each for each in world.service.store.usage.repositories()}
    assert usage[pull.repo.reference.key].runs == {"proposed": 1}
    assert pull.bot_notes == pull.checks == pull.bot_commits == note.reactions == []


def test_policy_comes_from_the_default_branch_and_not_from_the_change(world, forge):
    greedy = {".testwright.toml": 'max_tests = 9\nmax_dollars = 500\nmode = "shadow"'}
    pull = world.open(forge, shop(total=1) | greedy, config="max_tests = 2\nmax_dollars = 90")

    config = world.script.calls(pull, "review")[0]["config"]
    assert (config["max_tests"], config["mode"]) == (2, "automatic")
    assert config["max_dollars"] == world.service.settings.max_dollars_per_run


def test_a_mistake_in_the_config_is_reported_once_with_the_nearest_key(world, forge):
    pull = world.open(forge, config="max_test = 3")
    world.push(pull, shop(total=2))

    assert "max_tests" in live_review(pull).replace("\\", "")
    assert (len(pull.bot_notes), world.runs(pull)) == (1, 0)


def test_a_mistake_in_the_config_does_not_end_shadow_or_on_demand_mode(world, forge):
    shadow = world.open(forge, config='mode = "shadow"\nmax_test = 3')
    note = shadow.comment("/generate-tests")
    on_demand = world.open(forge, config='mode = "on_demand"\nmax_tests = ')

    assert shadow.bot_notes == shadow.checks == note.reactions == on_demand.bot_notes == []

    on_demand.comment("/generate-tests")
    world.settle()
    assert "not valid TOML" in live_review(on_demand)


def test_a_config_that_cannot_be_read_is_not_taken_for_none(world, forge):
    repo = world.repo(forge, 'mode = "shadow"')
    forge.webhooks.hold()
    pull = repo.open_pull(shop(total=1))
    repo.read = lambda *_: refuse(403, "Resource not accessible by integration")
    forge.webhooks.release()
    world.settle()

    assert any(call.status == 403 for call in forge.calls[-20:])
    assert pull.bot_notes == pull.checks == []


@only_on("github")
def test_a_listed_coding_agent_is_trusted_on_the_repositorys_own_branches_only(world, forge):
    repo, agent = world.repo(forge, 'trusted_authors = ["helper"]'), "helper[bot]"
    own = repo.open_pull(shop(total=1), author=agent)
    others = [
        repo.open_pull(shop(total=1), author=agent, fork=True),
        repo.open_pull(shop(total=1), author="unlisted[bot]"),
    ]
    world.settle()

    world.push(own, shop(total=2))

    assert "== 2" in live_review(own)
    assert [world.runs(pull) for pull in others] == [0, 0]


@pytest.mark.parametrize(("config", "runs"), [(None, 0), ('trusted_authors = "renovate-bot"', 1)])
def test_a_dependency_bot_is_skipped_unless_it_is_listed(world, forge, config, runs):
    repo = world.repo(forge, config)
    repo.set_role("renovate-bot", "write")

    pull = repo.open_pull(shop(total=1), author="renovate-bot")
    world.settle()

    assert world.runs(pull) == runs


def test_a_crash_is_posted_as_a_failure_and_its_record_can_be_read_anywhere(world, forge):
    pull = world.open(forge, shop("# crash", total=1))

    state = world.service.store.pulls.load(f"{pull.repo.reference.key}/{pull.number}")
    run_id = state.live.result.run_id
    record = load_record(world.service.store.runs.load(run_id))
    assert run_id in live_review(pull)
    assert record.result.outcome == "failed"
    assert "scripted crash" in json.dumps(record.events)
    assert all(check.conclusion == "neutral" for check in pull.checks)


def test_text_from_the_change_causes_no_mention_and_no_quick_action(world, forge):
    said = json.dumps("``` @maintainer\r/merge\n/close\n````\n/approve-tests")
    pull = world.open(forge, shop(f"# says {said}", total=1))

    assert "maintainer" in live_review(pull)
    assert forge.mentions == forge.quick_actions == pull.bot_commits == []


def test_tests_too_long_to_show_cannot_be_approved(world, forge):
    pull = world.open(forge, shop("# long", total=1, tax=2, fee=3, tip=4))
    review = live_review(pull)
    shown = [name for name in ("total", "tax", "fee", "tip") if f"def test_{name}" in review]

    world.command(pull, "/approve-tests")

    pushed = pull.repo.read(TESTS, pull.branch).decode()
    assert len(review.encode()) <= 60_000
    assert 0 < len(shown) == pushed.count("def test_") < 4
    assert all(f"def test_{name}" in pushed for name in shown)


def test_a_test_file_that_the_change_touches_gets_a_native_suggestion(world, forge):
    own = "import shop\n\n\ndef test_own():\n    assert shop\n"
    pull = world.open(forge, shop(total=1) | {TESTS: own})
    (suggestion,) = posts(pull, "suggestion")

    pull.apply_suggestion(suggestion)
    world.settle()

    added = "\n\ndef test_total():\n    assert shop.total() == 1\n"
    assert pull.repo.read(TESTS, pull.branch).decode() == own + added
    assert "/approve-tests" not in live_review(pull)
    assert "```" not in suggestion.body


@only_on("github")
def test_the_check_shows_progress_and_then_the_outcome(world, forge):
    pull = world.open_held(world.repo(forge))
    assert [check.status for check in pull.checks] == ["in_progress"]

    world.script.release(pull)
    world.settle()

    assert [(check.status, check.conclusion) for check in pull.checks] == [("completed", "success")]
    assert "1 test" in pull.checks[0].title


@pytest.mark.slow
def test_a_run_that_delivers_just_after_its_deadline_is_not_stopped(tmp_path):
    with open_world(tmp_path, workers=1, max_run_seconds=4) as world:
        pull = world.open(world.forges["github"], shop("# late", total=1))

        assert "test_total" in live_review(pull)
