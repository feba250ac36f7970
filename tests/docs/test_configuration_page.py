import re
from pathlib import Path

from bot.settings import Settings, variables
from bot.settings.repository import RepoConfig, parse_config

PAGE = (Path(__file__).parents[2] / "docs/configuration.md").read_text(encoding="utf-8")


def row(name, field):
    default = field.get_default(call_default_factory=True)
    shown = str(default).replace(str(Path.home()), "~")
    return (
        f"| `{name}` | {f'`{shown}`' if default or default == 0 else '–'} | {field.description} |"
    )


def test_the_page_has_a_true_row_for_each_key_and_setting_and_no_other():
    fields = RepoConfig.model_fields | {
        variable: Settings.model_fields[name] for variable, name in variables().items()
    }
    assert all(field.description for field in fields.values())
    assert set(re.findall(r"(?m)^\| `.*", PAGE)) == {row(*item) for item in fields.items()}


def test_the_example_on_the_page_is_valid():
    [example] = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
    assert parse_config(example.encode()).skips_path("src/api_pb2.py")
