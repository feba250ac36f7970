from pydantic import BaseModel, Field, SecretStr


class SelftestSettings(BaseModel):
    selftest_targets: str = Field(
        default="",
        description="Scratch projects for the `live` tier, separated by spaces, such as "
        "`github:acme/scratch gitlab:acme/scratch`.",
    )
    selftest_webhook_url: SecretStr | None = Field(
        default=None,
        description="A Discord or Slack webhook, to which `selftest --report` posts its report.",
    )
    selftest_max_seconds: int = Field(
        default=3600, ge=1, description="The time that one self-test may take, over all its tiers."
    )
    selftest_max_dollars: float = Field(
        default=1.0, ge=0, description="What one self-test may spend on the model."
    )
