"""A caller and its surroundings, for tests that need no repository."""

from bot.generate.loop.caller import Caller
from bot.generate.providers.protocol import Prompt
from bot.generate.registry import PROVIDERS
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Resources
from tests.fakes.model import KEY

PROMPT = Prompt(system="The rules", context="The change", task="The task")


class StoredReplies(dict):
    def put(self, key, reply):
        self[key] = reply


def settings_for(model, /, **values):
    return Settings(**{"anthropic_api_key": KEY, "anthropic_base_url": model.url, **values})


def caller_for(model, /, provider="claude", resources=None, reuses_replies=True, **values):
    settings = settings_for(model, **values)
    given = Resources(settings, None, Recorder(), **(resources or {}))
    return Caller(PROVIDERS[provider](settings), given, reuses_replies=reuses_replies)


def ask(caller, prompt=PROMPT, **options):
    return caller.ask([prompt], toolbox=None, **options)[0]
