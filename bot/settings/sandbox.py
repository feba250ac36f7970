from pydantic import BaseModel, Field


class SandboxSettings(BaseModel):
    max_cache_mb: int = Field(
        default=20_000,
        ge=0,
        description="Disk for installed environments. Those used longest ago are removed first.",
    )
