import pytest

from bot.settings import Settings
from bot.settings.repository import RepoConfig, parse_config
from gates.errors import UsageError

SAMPLE = 'mode = "on_demand"\nguidance = """\nGröße\nzählt"""\n\n[env]\nTZ = "UTC"\n'
PARSED = RepoConfig(mode="on_demand", guidance="Größe\nzählt", env={"TZ": "UTC"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    assert parse_config(SAMPLE.replace("\n", newline).encode(encoding)) == PARSED


def test_an_empty_file_means_the_defaults():
    assert parse_config(b"# nothing yet\n") == RepoConfig()


def test_what_has_one_meaning_is_accepted():
    config = parse_config(
        b"""mode = "On-Demand"\nskip_paths = "*.{c,h}"\ntest_args = "-m 'not slow'"\n"""
        b'dependencies = "mock>=3,<5"\nmax_dollars = 1\nenv = { PORT = 80 }'
    )
    assert config == RepoConfig(
        mode="on_demand",
        skip_paths=["*.{c,h}"],
        test_args=["-m", "not slow"],
        dependencies=["mock>=3,<5"],
        max_dollars=1.0,
        env={"PORT": "80"},
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_test = 3", "`max_test` is not a key. The nearest is `max_tests`."),
        ("skip-paths = []", "The nearest is `skip_paths`."),
        ('mode = "shadw"', "The nearest is `shadow`."),
        ("max_tests = 0", "`max_tests`: must be greater than or equal to 1."),
        ("max_tests = true", "`max_tests`: must be a valid integer"),
        ("max_dollars = nan", "`max_dollars`: must be a finite number."),
        ("python = 3.10", "`python`: needs quotes"),
        ('skip_labels = "wip, docs"', "`skip_labels`: write several as a list"),
        ("guidance = 3", "`guidance`: must be text in quotes."),
        ('[env]\nA = "1"\nmode = "shadow"', "`env`: holds `mode`; move that line above [env]."),
        ('env = { "A B" = "1" }', "`A B` is not a variable's name"),
        ('commit_trailers = ["by me"]', "`Name: value`"),
        ('anthropic_base_url = "http://x"', "for the bot's operator to set"),
        ('[tool.testwright]\nmode = "shadow"', "keys stand at the top"),
        ('mode =\xa0"shadow"', "no-break spaces"),
        ('```toml\nmode = "shadow"\n```', "Remove the lines of backticks"),
        ("version = 2\nnovelty = 1", "Upgrade Testwright."),
        ("\nmode = “shadow”", "line 2"),
    ],
)
def test_a_mistake_is_reported_with_its_key_and_the_way_out(text, message):
    with pytest.raises(UsageError, match=r"^\.testwright\.toml") as raised:
        parse_config(text.encode())
    assert message in str(raised.value)


def test_another_encoding_is_refused_rather_than_misread():
    with pytest.raises(UsageError, match=r"not UTF-8 text \(line 3\)"):
        parse_config(SAMPLE.encode("latin-1"))


def test_a_repository_can_lower_the_limits_but_not_raise_them():
    settings = Settings(max_tests=5, max_dollars_per_run=0.5)
    high = RepoConfig(max_tests=99, max_dollars=99).within(settings)
    low = RepoConfig(max_tests=2, max_dollars=0).within(settings)
    assert (high.max_tests, high.max_dollars, low.max_tests, low.max_dollars) == (5, 0.5, 2, 0)


@pytest.mark.parametrize(
    ("path", "is_skipped"),
    [
        ("vendor/a/b.py", True),
        ("src/vendor/b.py", True),
        ("vendor/ours.py", False),
        ("vendors.py", False),
        ("api/x_pb2.py", True),
        ("src/gen/a/b.ts", True),
        ("lib/src/gen/b.ts", False),
        ("my größe/a.py", True),
    ],
)
def test_paths_are_skipped_as_in_gitignore(path, is_skipped):
    patterns = ["vendor/", "*_pb2.py", "src/gen/**", "!vendor/ours.py", "my größe"]
    assert RepoConfig(skip_paths=patterns).skips_path(path) is is_skipped


def test_labels_and_authors_match_in_any_case():
    config = RepoConfig(skip_labels=["WIP"], skip_authors=["@Dependabot"])
    assert config.skips_label(["docs", "wip"])
    assert config.skips_author("dependabot[bot]")
    assert not config.skips_label(["docs"])
    assert not config.skips_author("ann")


def test_a_package_s_keys_replace_the_shared_ones_and_add_to_the_variables():
    config = parse_config(
        b'python = "3.11"\nenv = { A = "1" }\n'
        b'[packages."./apps/api/"]\npython = "3.12"\nenv = { B = 2 }\ntest_args = "-x -q"\n'
    )

    own, other = (config.project_options(package=folder) for folder in ("apps/api", "apps/web"))

    assert (own.python, own.env, own.test_args) == ("3.12", {"A": "1", "B": "2"}, ("-x", "-q"))
    assert (other.python, other.env, other.test_args) == ("3.11", {"A": "1"}, ())
    assert type(config).model_validate_json(config.model_dump_json()) == config


@pytest.mark.parametrize(
    ("line", "said"),
    [('mode = "shadow"', "`mode` cannot be set for one package"), ("python = 3.10", "in `api`")],
)
def test_a_mistake_under_a_package_is_named(line, said):
    with pytest.raises(UsageError, match=said):
        parse_config(f"[packages.api]\n{line}\n".encode())
