"""The Messages API: Anthropic's own, Bedrock's, Vertex's, or any endpoint that speaks it."""

import asyncio
from typing import Any

import anthropic
import httpx2
from anthropic.types import Message

from bot.generate.providers.platforms import next_step, open_client
from bot.generate.providers.protocol import (
    Attempt,
    Prompt,
    ProviderError,
    Reply,
    StopReason,
    ending_of,
    may_pass,
    usage_of,
    well_formed,
    workspace_advice,
)
from bot.settings import Settings
from gates.errors import UsageError

# What the Messages API and Bedrock send in the middle of a stream, in lower case.
_PASSING_ERRORS = (
    *("overloaded_error", "rate_limit_error", "api_error", "timeout_error"),
    *("throttlingexception", "serviceunavailableexception", "internalserverexception"),
    *("modelstreamerrorexception", "modeltimeoutexception"),
)


class AnthropicApi:
    honours_tools = True
    needs_containing = False

    def __init__(self, settings: Settings) -> None:
        if not settings.has_model_access:
            raise UsageError(
                "The claude generator has no key.",
                operator_advice="It needs ANTHROPIC_API_KEY. Set it, or choose the claude-cli or "
                "keyless generator.",
            )
        self._settings = settings

    async def send(self, prompt: Prompt, attempt: Attempt) -> Reply:
        try:
            message = await self._stream(self._request(prompt, attempt), attempt)
        except anthropic.APIStatusError as error:
            if not _is_temporary(error):
                raise self._explained(error) from None
            cause = ": ".join(filter(None, [_status(error), _said(error)]))
            return attempt.interrupted(cause, _retry_after(error))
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
            cause=getattr(message.stop_details, "category", None) or "",
        )

    async def _stream(self, request: dict[str, Any], attempt: Attempt) -> Message | None:
        message: Message | None = None
        try:
            async with (
                open_client(self._settings) as client,
                client.messages.stream(**request) as stream,
            ):
                async for event in stream:
                    message = stream.current_message_snapshot
                    if event.type == "message_start":
                        attempt.begin(usage_of(message.usage.model_dump()))
                    elif event.type == "text":
                        attempt.characters += len(event.text)
                    elif event.type == "thinking":
                        attempt.characters += len(event.thinking)
        except Exception as error:
            if type(error).__module__ == "botocore.eventstream":
                raise ValueError("a damaged frame") from error
            if not _is_about_credentials(error):
                raise
            raise ProviderError(
                "The credentials for the model's platform are missing or refused.",
                operator_advice=f"Its library said “{str(error)[:300].rstrip('.')}”. It reads the "
                "process's environment, and not Testwright's settings file.",
            ) from None
        return message

    def check(self) -> str:
        is_cloud = self._settings.model_platform != "anthropic"
        try:
            return asyncio.run(
                asyncio.wait_for(self._check_cloud() if is_cloud else self._check(), 20)
            )
        except anthropic.APIStatusError as error:
            raise self._explained(error) from None
        except (anthropic.APIConnectionError, TimeoutError):
            raise ProviderError(
                "The model's API cannot be reached.",
                operator_advice="Check ANTHROPIC_BASE_URL and the network.",
            ) from None

    async def _check(self) -> str:
        model = self._settings.model
        try:
            async with open_client(self._settings) as client:
                assert isinstance(client, anthropic.AsyncAnthropic)
                await client.models.retrieve(model)
        except anthropic.APIStatusError as error:
            if error.status_code in (404, 405, 501) and self._settings.anthropic_base_url:
                return f"the endpoint answers, but does not say whether it has {model}"
            raise
        return f"the key is accepted, and {model} is available"

    async def _check_cloud(self) -> str:
        """The clouds' clients list no models, but a request with no message is refused for free."""
        request = {"model": self._settings.model, "max_tokens": 1, "messages": []}
        try:
            await self._stream(request, Attempt(0, 1))
        except anthropic.BadRequestError as error:
            said = _said(error).lower()
            if "model" in said and "messages" not in said:
                raise
        return f"the credentials are accepted by {self._settings.model_platform.title()}"

    def _explained(self, error: anthropic.APIStatusError) -> ProviderError:
        status, said = error.status_code, _said(error)
        cause = f"The model's API refused the request ({_status(error)})."
        if status == 413:
            return ProviderError(
                f"{cause} Leave some files out with `skip_paths` in .testwright.toml."
            )
        # Its words may name the operator's account.
        quoted = f"It said “{said}”. " if said else ""
        advice = workspace_advice(said) or next_step(self._settings, status)
        return ProviderError(cause, operator_advice=quoted + advice)

    def _request(self, prompt: Prompt, attempt: Attempt) -> dict[str, Any]:
        # The context holds a stranger's text, so it stays out of `system`.
        opening = [
            {"type": "text", "text": prompt.context, "cache_control": {"type": "ephemeral"}},
            {"type": "text", "text": prompt.task},
        ]
        request: dict[str, Any] = {
            "model": self._settings.model,
            "max_tokens": attempt.max_tokens,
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
        if attempt.effort:
            request["output_config"] = {"effort": attempt.effort}
        return request


def _is_about_credentials(error: Exception) -> bool:
    """Each cloud's library has its own errors. The SDK raises RuntimeError for none found."""
    is_theirs = type(error).__module__.startswith(("botocore.exceptions", "google.auth"))
    return is_theirs or (type(error) is RuntimeError and "Could not resolve" in str(error))


def _details(error: anthropic.APIStatusError) -> dict[str, Any]:
    """Vertex may wrap the usual object in a list, and Bedrock gives only its inside."""
    body = error.body[0] if isinstance(error.body, list) and error.body else error.body
    details = body.get("error", body) if isinstance(body, dict) else None
    return details if isinstance(details, dict) else {}


def _is_temporary(error: anthropic.APIStatusError) -> bool:
    if error.status_code == 200:  # sent in the middle of a stream
        return str(_details(error).get("type")).lower() in _PASSING_ERRORS
    return may_pass(error.status_code)


def _said(error: anthropic.APIStatusError) -> str:
    details = _details(error)
    said = well_formed(details.get("message") or details.get("Message") or "")
    return str(said)[:300].rstrip(".")


def _status(error: anthropic.APIStatusError) -> str:
    return "an error in the stream" if error.status_code == 200 else f"HTTP {error.status_code}"


def _retry_after(error: anthropic.APIStatusError) -> float | None:
    try:
        return max(0.0, float(error.response.headers.get("retry-after", "")))
    except ValueError:
        return None
