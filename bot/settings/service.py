from typing import Annotated

from pydantic import BaseModel, Field, SecretStr, field_validator
from pydantic_settings import NoDecode


class ServiceSettings(BaseModel):
    redis_url: SecretStr | None = Field(
        default=None,
        validation_alias="REDIS_URL",
        description="Where the queue and state live. Unset, `serve` starts a private Redis.",
    )
    signing_key: SecretStr | None = Field(
        default=None,
        description="Signs stored proposals. Unset, the forge credentials are the key, "
        "so that rotating them voids the proposals still open.",
    )
    allowed_repositories: Annotated[tuple[str, ...], NoDecode] = Field(
        default=(),
        description="Owners, groups and projects to serve, comma-separated, such as "
        "`acme,tools/cli-*`. Unset, all that the credentials reach.",
    )
    max_dollars_per_pull_request: float = Field(
        default=5, ge=0, description="Model spending on one pull request, over all its runs."
    )
    max_dollars_per_repository: float = Field(
        default=25, ge=0, description="Model spending on one repository in a UTC day."
    )
    max_dollars_per_day: float = Field(
        default=100, ge=0, description="Model spending on all repositories in a UTC day."
    )
    max_runs_without_person: int = Field(
        default=1,
        ge=1,
        description="How often in a row tests are written for a pull request "
        "while only bots push to it.",
    )
    debounce_seconds: float = Field(
        default=10, ge=0, description="How long a push waits for a further one before its run."
    )
    queue_patience_seconds: float = Field(
        default=10,
        gt=0,
        description="How long a review waits before it is shown as queued, "
        "and takes a worker from a repository that has several.",
    )
    lease_seconds: float = Field(
        default=30, ge=1, description="How long a silent worker keeps its job."
    )
    retry_seconds: float = Field(
        default=2,
        gt=0,
        description="The first wait after a forge fails to answer. It doubles with each try.",
    )
    sweep_seconds: float = Field(
        default=300, ge=1, description="How often the forges are asked for missed events."
    )
    drain_seconds: float = Field(
        default=300, ge=0, description="How long running jobs get to finish after SIGTERM."
    )
    retention_days: int = Field(
        default=30, ge=1, description="How long Redis keeps a pull request after its last run."
    )
    run_retention_days: int = Field(
        default=7, ge=1, description="How long Redis keeps run records and model replies."
    )
    min_free_mb: int = Field(
        default=1024, ge=0, description="A worker with less free disk space leaves runs to others."
    )
    metrics_token: SecretStr | None = Field(
        default=None, description="If set, `/metrics` needs it as a bearer token."
    )

    @field_validator("allowed_repositories", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        names = [name.strip("\"'[]/") for name in value.replace(",", " ").split()]
        if not any(names):
            raise ValueError("names no owner or project; unset it to serve them all")
        return tuple(filter(None, names))
