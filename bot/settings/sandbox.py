from pydantic import BaseModel


class SandboxSettings(BaseModel):
    pass
