"""What a model's tokens cost."""

import re

import genai_prices

from bot.generate.providers.protocol import TokenUsage
from bot.settings import Settings

# Dollars per million input and output tokens, for models newer than genai-prices' data.
_OVERRIDES = {"claude-sonnet-5-6": (2.0, 10.0), "claude-opus-5-6": (4.0, 20.0)}
# Caps must hold for a model of unknown price too, so it counts as the dearest current one.
_DEAREST = (10.0, 50.0)
_CACHE_READ_SHARE, _CACHE_WRITE_SHARE = 0.1, 1.25
_REGIONAL_SHARE = 1.1  # The clouds charge more for an endpoint that is not global.


def dollars(usage: TokenUsage, settings: Settings) -> float | None:
    """None when the price is unknown."""
    if settings.model_input_price is not None and settings.model_output_price is not None:
        return _at(usage, settings.model_input_price, settings.model_output_price)
    if settings.model_platform == "anthropic":
        return _listed(usage, settings.model)
    # A cloud adds a prefix or a version to the model's name.
    name = re.sub(r"^.*anthropic\.|(-v\d+(:\d+)?|@.*)$", "", settings.model)
    if settings.model_platform == "bedrock":
        is_global = "global.anthropic." in settings.model
    else:
        is_global = settings.vertex_region == "global"
    listed = _listed(usage, name)
    return listed if listed is None or is_global else listed * _REGIONAL_SHARE


def _listed(usage: TokenUsage, model: str) -> float | None:
    if model in _OVERRIDES:
        return _at(usage, *_OVERRIDES[model])
    counted = genai_prices.Usage(
        input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        price = genai_prices.calc_price(counted, model, provider_id="anthropic")
    except LookupError:
        return None
    return float(price.total_price)


def dollars_against_caps(usage: TokenUsage, settings: Settings) -> float:
    known = dollars(usage, settings)
    return _at(usage, *_DEAREST) if known is None else known


def _at(usage: TokenUsage, input_price: float, output_price: float) -> float:
    inputs = (
        usage.input_tokens
        + usage.cache_read_tokens * _CACHE_READ_SHARE
        + usage.cache_write_tokens * _CACHE_WRITE_SHARE
    )
    return (inputs * input_price + usage.output_tokens * output_price) / 1_000_000
