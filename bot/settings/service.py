from pydantic import BaseModel, Field, SecretStr


class ServiceSettings(BaseModel):
    redis_url: SecretStr | None = Field(default=None, validation_alias="REDIS_URL")
