"""The SDK's client for each platform that serves the model, and what to check when it refuses."""

import anthropic

from bot.settings import Settings

Client = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex

_HOSTED = "https://api.anthropic.com"
_NEXT_STEPS = {
    "anthropic": {
        401: "Check ANTHROPIC_API_KEY.",
        402: "Check the account's billing.",
        403: "Check that ANTHROPIC_API_KEY may use this model.",
        404: "Check TESTWRIGHT_MODEL and ANTHROPIC_BASE_URL.",
    },
    "bedrock": {
        400: "Check TESTWRIGHT_MODEL and AWS_REGION.",
        401: "Check the AWS credentials.",
        403: "Check the AWS credentials, and that they allow "
        "bedrock:InvokeModelWithResponseStream for this model.",
        404: "Check TESTWRIGHT_MODEL and AWS_REGION.",
    },
    "vertex": {
        401: "Check the Google credentials.",
        403: "Check that the Google credentials allow aiplatform.endpoints.predict.",
        404: "Check TESTWRIGHT_MODEL and CLOUD_ML_REGION, and that the project has this model.",
    },
}


def open_client(settings: Settings) -> Client:
    url = settings.anthropic_base_url
    timeout = anthropic.Timeout(settings.model_timeout_seconds, connect=10)
    # No client repeats a request. The caller does, since the SDK would not once a stream has begun.
    if settings.model_platform == "bedrock":
        key = settings.bedrock_api_key
        return anthropic.AsyncAnthropicBedrock(
            api_key=key.get_secret_value() if key else None,
            aws_region=settings.aws_region,
            base_url=url,
            timeout=timeout,
            max_retries=0,
        )
    if settings.model_platform == "vertex":
        return anthropic.AsyncAnthropicVertex(
            project_id=settings.vertex_project or "",
            region=settings.vertex_region or "",
            base_url=url,
            timeout=timeout,
            max_retries=0,
        )
    key, workspace = settings.anthropic_api_key, settings.anthropic_workspace_id
    return anthropic.AsyncAnthropic(
        api_key=key.get_secret_value() if key else "",
        default_headers={"anthropic-workspace-id": workspace} if workspace else None,
        base_url=url or _HOSTED,
        timeout=timeout,
        max_retries=0,
    )


def next_step(settings: Settings, http_status: int) -> str:
    steps = _NEXT_STEPS[settings.model_platform]
    return steps.get(http_status, "Run `testwright doctor` to check the settings.")
