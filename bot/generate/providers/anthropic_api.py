"""The Anthropic API, or any endpoint that speaks it."""

import asyncio
from typing import Any

import anthropic
import httpx2
from anthropic.types import Message

from bot.generate.providers.protocol import (
    Attempt,
    Prompt,
    ProviderError,
    Reply,
    StopReason,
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
}


class AnthropicApi:
    honours_tools = True
    needs_containing = False

    def __init__(self, settings: Settings) -> None:
        if settings.anthropic_api_key is None:
            raise UsageError(
                "The claude generator has no key.",
                operator_advice="It needs ANTHROPIC_API_KEY. Set it, or choose the claude-cli or "
                "keyless generator.",
            )
        self._settings, self._key = settings, settings.anthropic_api_key

    def _client(self) -> anthropic.AsyncAnthropic:
        return anthropic.AsyncAnthropic(
            api_key=self._key.get_secret_value(),
            base_url=self._settings.anthropic_base_url or _HOSTED,
            timeout=anthropic.Timeout(self._settings.model_timeout_seconds, connect=10),
            # The caller repeats requests, since the SDK does not once a stream has begun.
            max_retries=0,
        )

    async def send(self, prompt: Prompt, attempt: Attempt) -> Reply:
        try:
            message = await self._stream(self._request(prompt, attempt.max_tokens), attempt)
        except anthropic.APIStatusError as error:
            if not _is_temporary(error):
                raise _explained(error) from None
            return attempt.interrupted(_cause(error), _retry_after(error))
        except (anthropic.APITimeoutError, httpx2.TimeoutException):
            return attempt.interrupted("the reply took too long")
        except (anthropic.APIConnectionError, httpx2.HTTPError):
            return attempt.interrupted("the connection failed")
        except (anthropic.APIError, ValueError, RuntimeError, LookupError):
            return attempt.interrupted("the stream was malformed")
        if message is None or ending_of(message.stop_reason) is StopReason.INTERRUPTED:
            return attempt.interrupted("the stream ended before the reply did")
        return Reply(
            ending=ending_of(message.stop_reason),
            blocks=tuple(block.to_dict(exclude_none=True) for block in message.content),
            usage=usage_of(message.usage.model_dump()),
        )

    async def _stream(self, request: dict[str, Any], attempt: Attempt) -> Message | None:
        message: Message | None = None
        async with self._client() as client, client.messages.stream(**request) as stream:
            async for event in stream:
                message = stream.current_message_snapshot
                if event.type == "message_start":
                    attempt.begin(usage_of(message.usage.model_dump()))
                elif event.type == "text":
                    attempt.characters += len(event.text)
        return message

    def check(self) -> str:
        return asyncio.run(self._check())

    async def _check(self) -> str:
        model = self._settings.model
        try:
            async with self._client() as client:
                await client.models.retrieve(model, timeout=20)
        except anthropic.APIStatusError as error:
            if error.status_code in (404, 405, 501) and self._settings.anthropic_base_url:
                return f"the endpoint answers, but does not say whether it has {model}"
            raise _explained(error) from None
        except anthropic.APIConnectionError:
            raise ProviderError(
                "The model's API cannot be reached.",
                operator_advice="Check ANTHROPIC_BASE_URL and the network.",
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


def _details(error: anthropic.APIStatusError) -> dict[str, Any]:
    details = error.body.get("error") if isinstance(error.body, dict) else None
    return details if isinstance(details, dict) else {}


def _is_temporary(error: anthropic.APIStatusError) -> bool:
    if error.status_code == 200:  # sent in the middle of a stream
        return _details(error).get("type") in _PASSING_ERRORS
    return may_pass(error.status_code)


def _cause(error: anthropic.APIStatusError) -> str:
    said = str(_details(error).get("message", ""))[:300].rstrip(".")
    said = said.encode(errors="replace").decode()
    status = "" if error.status_code == 200 else f"HTTP {error.status_code}"
    return ": ".join(filter(None, [status, said])) or "an error in the stream"


def _retry_after(error: anthropic.APIStatusError) -> float | None:
    try:
        return max(0.0, float(error.response.headers.get("retry-after", "")))
    except ValueError:
        return None


def _explained(error: anthropic.APIStatusError) -> ProviderError:
    cause = f"The model's API refused the request ({_cause(error)})."
    if error.status_code == 413:
        return ProviderError(f"{cause} Leave some files out with `skip_paths` in .testwright.toml.")
    next_step = _NEXT_STEPS.get(error.status_code, "Run `testwright doctor` to check the settings.")
    return ProviderError(cause, operator_advice=next_step)
