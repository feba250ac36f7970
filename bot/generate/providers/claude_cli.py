"""Claude Code in print mode, for people who have it and no API key."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence

from bot.generate.providers.protocol import (
    Attempt,
    Block,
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

_CONFINED = (
    *("--tools", "", "--strict-mcp-config", "--disable-slash-commands", "--safe-mode"),
    *("--setting-sources", "", "--settings", '{"disableAllHooks": true}'),
    "--no-session-persistence",
)
_FIXED_VARIABLES = {
    # Otherwise `@/some/path` in a pull request's text would attach that file to the prompt.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
}
# What it needs to find its own login and the network. No forge secret is among them.
_INHERITED = (
    *("PATH", "HOME", "USER", "LANG", "TMPDIR", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
)


class ClaudeCli:
    honours_tools = False
    needs_containing = True

    def __init__(self, settings: Settings) -> None:
        program = shutil.which("claude")
        if program is None:
            raise UsageError(
                "The claude-cli generator needs Claude Code, and `claude` is not on PATH.",
                operator_advice="Install it and sign in, or choose the claude or keyless "
                "generator.",
            )
        self._program = os.path.abspath(program)  # noqa: PTH100 (a link must keep its name)
        self._settings = settings

    async def send(self, prompt: Prompt, attempt: Attempt) -> Reply:
        effort = self._settings.model_effort
        arguments = [
            *("--print", "--output-format", "json", *_CONFINED),
            *("--model", self._settings.model, "--system-prompt", prompt.system),
            *(("--effort", effort) if effort else ()),
        ]
        attempt.begin()
        text = f"{prompt.context}\n\n{prompt.task}"
        output, errors = await self._run(arguments, text, attempt.max_tokens)
        result = _result_in(output)
        if result is None:
            said = (errors or output).strip()[-300:] or "it printed nothing"
            raise ProviderError(
                f"Claude Code gave no result ({said}).",
                operator_advice="Run `claude update`, and try again.",
            )
        return _reply_from(result)

    def check(self) -> str:
        try:
            output, errors = asyncio.run(asyncio.wait_for(self._run(["--version"]), 60))
        except TimeoutError:
            output, errors = "", "no answer"
        if not output.strip():
            raise ProviderError(f"`claude --version` failed ({errors.strip()}). Reinstall it.")
        return f"{output.strip()} is installed; its login is not checked"

    async def _run(
        self, arguments: Sequence[str], text: str = "", max_tokens: int = 1
    ) -> tuple[str, str]:
        variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        variables |= {**_FIXED_VARIABLES, "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(max_tokens)}
        if key := self._settings.anthropic_api_key:
            variables["ANTHROPIC_API_KEY"] = key.get_secret_value()
        if url := self._settings.anthropic_base_url:
            variables["ANTHROPIC_BASE_URL"] = url
        with tempfile.TemporaryDirectory(prefix="testwright-claude-") as empty:
            try:
                process = await asyncio.create_subprocess_exec(
                    self._program,
                    *arguments,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=empty,
                    env=variables,
                    start_new_session=True,
                )
            except OSError as error:
                raise ProviderError(
                    "Claude Code does not start.", operator_advice=f"Reinstall it ({error})."
                ) from None
            try:
                output, errors = await process.communicate(text.encode(errors="replace"))
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                # A child that left the group could hold the pipes open for ever.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), 5)
        return output.decode(errors="replace"), errors.decode(errors="replace")


def _result_in(output: str) -> Block | None:
    try:
        printed = json.loads(output)
    except ValueError:
        return None
    last = printed[-1] if isinstance(printed, list) and printed else printed
    return last if isinstance(last, dict) and last.get("type") == "result" else None


def _reply_from(result: Block) -> Reply:
    text, usage = str(result.get("result") or ""), usage_of(result.get("usage") or {})
    if result.get("stop_reason") == "refusal":
        return Reply(ending=StopReason.REFUSED, usage=usage)
    # It asks the model to carry on after a cut, and then prints only the last part, as a success.
    if result.get("num_turns", 1) > 1:
        return Reply(ending=StopReason.CUT_OFF, usage=usage)
    if result.get("is_error"):
        status = result.get("api_error_status")
        if may_pass(status) if isinstance(status, int) else text.startswith("API Error"):
            return Reply(ending=StopReason.INTERRUPTED, usage=usage, cause=text[:300])
        raise ProviderError(
            f"Claude Code failed ({text[:300]}).",
            operator_advice="Run `claude` to check that it is signed in.",
        )
    return Reply(
        ending=ending_of(result.get("stop_reason")),
        blocks=({"type": "text", "text": text},),
        usage=usage,
        cause="" if result.get("stop_reason") else "the stream ended before the reply did",
    )
