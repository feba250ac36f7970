"""The Anthropic API, or any endpoint that speaks it."""

import time
from typing import Any

import anthropic
import httpx2
from anthropic.types import Message

from bot.generate.providers.protocol import (
    Prompt,
    ProviderError,
    Reply,
    StopReason,
    TokenUsage,
    ending_of,
    may_pass,
    usage_of,
)
from bot.settings import Settings
from gates.errors import UsageError

_HOSTED = "https://api.anthropic.com"
_PASSING_ERRORS = ("overloaded_error", "rate_limit_error", "api_error", "timeout_error")
_NEXT_STEPS = {
    401: "Check ANTHROPIC_API_KEY.",
    402: "Check the account's billing.",
    403: "Check that ANTHROPIC_API_KEY may use this model.",
    404: "Check TESTWRIGHT_MODEL and ANTHROPIC_BASE_URL.",
    413: "Leave some files out with `skip_paths` in .testwright.toml.",
}


class AnthropicApi:
    honours_tools = True
    needs_containing = False

    def __init__(self, settings: Settings) -> None:
        if settings.anthropic_api_key is None:
            raise UsageError(
                "The claude generator needs ANTHROPIC_API_KEY. Set it, or choose the "
                "claude-cli or keyless generator."
            )
        self._settings = settings
        self._client = anthropic.Anthropic(
            api_key=settings.anthropic_api_key.get_secret_value(),
            base_url=settings.anthropic_base_url or _HOSTED,
            timeout=anthropic.Timeout(settings.model_timeout_seconds, connect=10),
            # The caller repeats requests, since the SDK does not once a stream has begun.
            max_retries=0,
        )

    def send(self, prompt: Prompt, max_tokens: int) -> Reply:
        deadline = time.monotonic() + self._settings.model_timeout_seconds
        message: Message | None = None
        try:
            with self._client.messages.stream(**self._request(prompt, max_tokens)) as stream:
                for _ in stream:
                    message = stream.current_message_snapshot
                    if time.monotonic() > deadline:
                        return _interrupted(message, "the reply took too long")
        except anthropic.APIStatusError as error:
            if not _is_temporary(error):
                raise _explained(error) from None
            return _interrupted(message, _cause(error), _retry_after(error))
        except (anthropic.APITimeoutError, httpx2.TimeoutException):
            return _interrupted(message, "the reply took too long")
        except (anthropic.APIConnectionError, httpx2.HTTPError):
            return _interrupted(message, "the connection failed")
        except (anthropic.APIError, ValueError, RuntimeError, LookupError):
            return _interrupted(message, "the stream was malformed")
        if message is None or ending_of(message.stop_reason) is StopReason.INTERRUPTED:
            return _interrupted(message, "the stream ended before the reply did")
        return Reply(
            ending=ending_of(message.stop_reason),
            blocks=tuple(
                block.to_dict(mode="json", exclude_none=True) for block in message.content
            ),
            usage=usage_of(message.usage.model_dump()),
        )

    def check(self) -> str:
        model = self._settings.model
        try:
            self._client.with_options(timeout=20).models.retrieve(model)
        except anthropic.APIStatusError as error:
            if error.status_code in (404, 405, 501) and self._settings.anthropic_base_url:
                return f"the endpoint answers, but does not say whether it has {model}"
            raise _explained(error) from None
        except anthropic.APIConnectionError:
            raise ProviderError(
                "The model's API cannot be reached. Check ANTHROPIC_BASE_URL and the network."
            ) from None
        return f"the key is accepted, and {model} is available"

    def _request(self, prompt: Prompt, max_tokens: int) -> dict[str, Any]:
        opening = [
            {"type": "text", "text": prompt.context, "cache_control": {"type": "ephemeral"}},
            {"type": "text", "text": prompt.task},
        ]
        request: dict[str, Any] = {
            "model": self._settings.model,
            "max_tokens": max_tokens,
            "system": prompt.system,
            "messages": [
                {"role": "user", "content": opening},
                *({"role": turn.role, "content": list(turn.blocks)} for turn in prompt.turns),
            ],
        }
        if prompt.tools:
            request["tools"] = list(prompt.tools)
            if not prompt.may_call_tools:
                request["tool_choice"] = {"type": "none"}
        if self._settings.model_effort:
            request["output_config"] = {"effort": self._settings.model_effort}
        return request


def _interrupted(partial: Message | None, cause: str, retry_after: float | None = None) -> Reply:
    usage = TokenUsage()
    if partial is not None:
        # The count of output tokens comes last, so what did arrive is estimated.
        usage = usage_of(partial.usage.model_dump())
        written = sum(len(block.text) for block in partial.content if block.type == "text") // 4
        usage = usage.model_copy(update={"output_tokens": max(usage.output_tokens, written)})
    return Reply(ending=StopReason.INTERRUPTED, usage=usage, cause=cause, retry_after=retry_after)


def _details(error: anthropic.APIStatusError) -> dict[str, Any]:
    details = error.body.get("error") if isinstance(error.body, dict) else None
    return details if isinstance(details, dict) else {}


def _is_temporary(error: anthropic.APIStatusError) -> bool:
    if error.status_code == 200:  # sent in the middle of a stream
        return _details(error).get("type") in _PASSING_ERRORS
    return may_pass(error.status_code)


def _cause(error: anthropic.APIStatusError) -> str:
    said = str(_details(error).get("message", ""))[:300].rstrip(".")
    status = "" if error.status_code == 200 else f"HTTP {error.status_code}"
    return ": ".join(filter(None, [status, said])) or "an error in the stream"


def _retry_after(error: anthropic.APIStatusError) -> float | None:
    try:
        return max(0.0, float(error.response.headers.get("retry-after", "")))
    except ValueError:
        return None


def _explained(error: anthropic.APIStatusError) -> ProviderError:
    next_step = _NEXT_STEPS.get(error.status_code, "Run `testwright doctor` to check the settings.")
    return ProviderError(f"The model's API refused the request ({_cause(error)}). {next_step}")
