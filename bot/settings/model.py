from typing import Literal, Self

from pydantic import BaseModel, Field, SecretStr, model_validator


class ModelSettings(BaseModel):
    anthropic_api_key: SecretStr | None = Field(
        default=None,
        validation_alias="ANTHROPIC_API_KEY",
        description="The key for the `claude` generator. Without one, `auto` means `keyless`.",
    )
    anthropic_workspace_id: str | None = Field(
        default=None,
        validation_alias="ANTHROPIC_WORKSPACE_ID",
        pattern=r"^[A-Za-z0-9_-]+$",
        description="The workspace to act in, for a key that spans several.",
    )
    anthropic_base_url: str | None = Field(
        default=None,
        validation_alias="ANTHROPIC_BASE_URL",
        pattern=r"^https?://\S+$",
        description="Another endpoint that speaks the platform's API.",
    )
    model_platform: Literal["anthropic", "bedrock", "vertex"] = Field(
        default="anthropic",
        description="Who serves the model: `anthropic`, `bedrock` or `vertex`. The last two need "
        "no `ANTHROPIC_API_KEY`.",
    )
    aws_region: str | None = Field(
        default=None, validation_alias="AWS_REGION", description="Bedrock's region."
    )
    bedrock_api_key: SecretStr | None = Field(
        default=None,
        validation_alias="AWS_BEARER_TOKEN_BEDROCK",
        description="A Bedrock API key, in place of the machine's AWS credentials.",
    )
    vertex_project: str | None = Field(
        default=None,
        validation_alias="ANTHROPIC_VERTEX_PROJECT_ID",
        description="Vertex's project.",
    )
    vertex_region: str | None = Field(
        default=None,
        validation_alias="CLOUD_ML_REGION",
        description="Vertex's region, or `global`.",
    )
    model: str = Field(default="claude-sonnet-5-6", description="The model that writes the tests.")
    generator: str = Field(
        default="auto", description="`auto`, `claude`, `claude-cli` or `keyless`."
    )
    max_dollars_per_run: float = Field(
        default=1.0,
        ge=0,
        description="The most that one run may spend. A repository can only lower it.",
    )
    model_effort: Literal["low", "medium", "high", "xhigh", "max"] | None = Field(
        default=None, description="How hard the model thinks. Unset, the model's own default."
    )
    model_max_tokens: int | None = Field(
        default=None,
        ge=1000,
        description="The longest reply, thinking included. Unset, 64,000 tokens from Claude 4.5 "
        "on, and 24,000 for other models.",
    )
    model_input_price: float | None = Field(
        default=None,
        ge=0,
        description="Dollars per million input tokens, in place of the built-in price.",
    )
    model_output_price: float | None = Field(
        default=None,
        ge=0,
        description="Dollars per million output tokens, in place of the built-in price.",
    )
    model_timeout_seconds: float = Field(
        default=600, gt=0, description="How long one reply may take."
    )

    @model_validator(mode="after")
    def _prices_come_together(self) -> Self:
        if (self.model_input_price is None) != (self.model_output_price is None):
            raise ValueError(
                "set both TESTWRIGHT_MODEL_INPUT_PRICE and TESTWRIGHT_MODEL_OUTPUT_PRICE"
            )
        return self

    @model_validator(mode="after")
    def _platform_has_its_settings(self) -> Self:
        if self.model_platform == "vertex" and not (self.vertex_project and self.vertex_region):
            raise ValueError("for Vertex, set ANTHROPIC_VERTEX_PROJECT_ID and CLOUD_ML_REGION")
        if self.model_platform == "bedrock" and not self.aws_region:
            raise ValueError("for Bedrock, set AWS_REGION")
        if self.model_platform == "bedrock" and self.model.startswith("claude-"):
            raise ValueError(
                "for Bedrock, set TESTWRIGHT_MODEL to an inference profile, such as "
                f"global.anthropic.{self.model}"
            )
        return self

    @property
    def has_model_access(self) -> bool:
        return self.anthropic_api_key is not None or self.model_platform != "anthropic"
