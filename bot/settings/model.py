from pydantic import BaseModel, Field, SecretStr


class ModelSettings(BaseModel):
    anthropic_api_key: SecretStr | None = Field(default=None, validation_alias="ANTHROPIC_API_KEY")
    anthropic_base_url: str | None = Field(default=None, validation_alias="ANTHROPIC_BASE_URL")
    model: str = "claude-sonnet-5-6"
    generator: str = "auto"
    max_dollars_per_run: float = Field(default=1.0, ge=0)
