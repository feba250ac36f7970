from typing import Literal, Self

from pydantic import BaseModel, Field, SecretStr, model_validator


class ModelSettings(BaseModel):
    anthropic_api_key: SecretStr | None = Field(
        default=None,
        validation_alias="ANTHROPIC_API_KEY",
        description="The key for the `claude` generator. Without one, `auto` means `keyless`.",
    )
    anthropic_base_url: str | None = Field(
        default=None,
        validation_alias="ANTHROPIC_BASE_URL",
        pattern=r"^https?://\S+$",
        description="Another endpoint that speaks the Messages API.",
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
