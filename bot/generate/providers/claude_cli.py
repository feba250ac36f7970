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
    well_formed,
    workspace_advice,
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
    *("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"),
)
# How the names of each cloud's variables begin. It gets those of the cloud in use alone.
_CLOUDS = {
    "BEDROCK": ("AWS_",),
    "MANTLE": ("AWS_", "ANTHROPIC_BEDROCK_"),
    "VERTEX": ("GOOGLE_", "GCLOUD_", "CLOUDSDK_", "CLOUD_ML_", "VERTEX_REGION_"),
    "FOUNDRY": ("AZURE_",),
}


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
        effort = attempt.effort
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
                "Claude Code gave no result.",
                operator_advice=f"It said “{said}”. Run `claude update`, and try again.",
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
        variables = _variables(self._settings) | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(max_tokens)}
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


def _variables(settings: Settings) -> dict[str, str]:
    given, platform = dict(os.environ), settings.model_platform.upper()
    key, url = settings.anthropic_api_key, settings.anthropic_base_url
    own: dict[str, str | None]
    if platform == "ANTHROPIC":
        own = {
            "ANTHROPIC_API_KEY": key.get_secret_value() if key else None,
            "ANTHROPIC_BASE_URL": url,
        }
        if workspace := settings.anthropic_workspace_id:
            # Claude Code reads ANTHROPIC_WORKSPACE_ID only for a federated identity.
            headers = given.get("ANTHROPIC_CUSTOM_HEADERS", "")
            own["ANTHROPIC_CUSTOM_HEADERS"] = (
                f"{headers}\nanthropic-workspace-id: {workspace}".strip()
            )
    else:
        given[f"CLAUDE_CODE_USE_{platform}"] = "1"
        own = {f"ANTHROPIC_{platform}_BASE_URL": url}
    bedrock_key = settings.bedrock_api_key
    for_clouds = {
        "AWS_REGION": settings.aws_region,
        "AWS_BEARER_TOKEN_BEDROCK": bedrock_key.get_secret_value() if bedrock_key else None,
        "ANTHROPIC_VERTEX_PROJECT_ID": settings.vertex_project,
        "CLOUD_ML_REGION": settings.vertex_region,
    }
    given |= {name: value for name, value in for_clouds.items() if value}
    starts: tuple[str, ...] = ()
    for cloud, its_starts in _CLOUDS.items():
        switch = f"CLAUDE_CODE_USE_{cloud}"
        if given.get(switch, "").lower() not in ("", "0", "false"):
            starts += (switch, f"CLAUDE_CODE_SKIP_{cloud}_AUTH", f"ANTHROPIC_{cloud}_", *its_starts)
    passed = {name: given[name] for name in given if name in _INHERITED or name.startswith(starts)}
    return passed | {name: value for name, value in own.items() if value} | _FIXED_VARIABLES


def _result_in(output: str) -> Block | None:
    try:
        printed = well_formed(json.loads(output))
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
        advice = workspace_advice(text) or (
            "Run `claude` to check that it is signed in. Its settings files are not read here, so "
            "export any variables that you keep in them."
        )
        raise ProviderError(
            "Claude Code failed.", operator_advice=f"It said “{text[:300]}”. {advice}"
        )
    return Reply(
        ending=ending_of(result.get("stop_reason")),
        blocks=({"type": "text", "text": text},),
        usage=usage,
        cause="" if result.get("stop_reason") else "the stream ended before the reply did",
    )
