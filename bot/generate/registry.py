"""Every generator, by name. Each is imported only when it is asked for."""

import threading
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from bot.generate.contract import Generator
from bot.generate.providers.protocol import Provider
from bot.settings import Settings
from bot.values.request import Request, Resources
from gates.errors import UsageError

if TYPE_CHECKING:
    from bot.generate.loop.caller import Caller

KEYLESS = "keyless"


def _anthropic_api(settings: Settings) -> Provider:
    from bot.generate.providers.anthropic_api import AnthropicApi

    return AnthropicApi(settings)


def _claude_cli(settings: Settings) -> Provider:
    from bot.generate.providers.claude_cli import ClaudeCli

    return ClaudeCli(settings)


PROVIDERS: dict[str, Callable[[Settings], Provider]] = {
    "claude": _anthropic_api,
    "claude-cli": _claude_cli,
}
ALIASES = {"anthropic": "claude", "api": "claude", "claude-code": "claude-cli", "cli": "claude-cli"}


def resolve(name: str, settings: Settings) -> str:
    """`auto` defers to the operator's choice, and then to whether there is a key or a cloud."""
    for given in (name, settings.generator):
        chosen = given.strip().lower().replace("_", "-")
        chosen = ALIASES.get(chosen, chosen)
        if chosen in (*PROVIDERS, KEYLESS):
            return chosen
        if chosen != "auto":
            known = ", ".join(["auto", *PROVIDERS, KEYLESS])
            raise UsageError(f"There is no generator named {given!r}. Choose one of: {known}.")
    return "claude" if settings.has_model_access else KEYLESS


def make_generator(request: Request, resources: Resources) -> Generator:
    """Raises UsageError for an unknown name, or a provider that lacks its key or program."""
    chosen = resolve(request.generator, resources.settings)
    if chosen == KEYLESS:
        from bot.generate.keyless import KeylessGenerator

        return KeylessGenerator(resources)
    from bot.generate.loop.generator import ModelGenerator

    return ModelGenerator(chosen, PROVIDERS[chosen](resources.settings), request, resources)


def uses_the_api(request: Request, settings: Settings) -> bool:
    return PROVIDERS.get(resolve(request.generator, settings)) is _anthropic_api


def load_early(request: Request, settings: Settings) -> None:
    """The SDK takes a second to import, which can pass while the environment is set up."""
    if uses_the_api(request, settings):
        name = "bot.generate.providers.anthropic_api"
        threading.Thread(target=import_module, args=[name]).start()


def caller_of(generator: Generator) -> "Caller | None":
    """The generator's way to its model, which spends from the run's one budget."""
    if generator.name == KEYLESS:
        return None
    from bot.generate.loop.generator import ModelGenerator

    return generator.caller if isinstance(generator, ModelGenerator) else None


def check_model(settings: Settings) -> str:
    """What works, found without spending anything. Raises ExplainedError."""
    chosen = resolve("auto", settings)
    if chosen == KEYLESS:
        return "keyless: no model is used. Set ANTHROPIC_API_KEY for tests that know the intent"
    from bot.generate.providers.prices import dollars
    from bot.generate.providers.protocol import TokenUsage

    found = f"{chosen}: {PROVIDERS[chosen](settings).check()}"
    if dollars(TokenUsage(input_tokens=1), settings) is None:
        found += (
            "; its price is unknown, so set TESTWRIGHT_MODEL_INPUT_PRICE and "
            "TESTWRIGHT_MODEL_OUTPUT_PRICE"
        )
    return found
