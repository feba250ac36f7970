from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, SecretStr


def plain_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an address that starts with https://")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("must hold no user name, password or query")
    return parts.geturl().rstrip("/")


Address = Annotated[str, AfterValidator(plain_address)]


class ForgeSettings(BaseModel):
    github_app_id: str | None = Field(default=None, description="The GitHub App's id.")
    github_private_key: SecretStr | None = Field(
        default=None, description="The App's private key, as PEM text."
    )
    github_private_key_file: Path | None = Field(
        default=None, description="A file that holds the App's private key."
    )
    github_webhook_secret: SecretStr | None = Field(
        default=None, description="The secret that GitHub signs webhooks with."
    )
    github_api_url: Address = Field(
        default="https://api.github.com",
        description="For GitHub Enterprise Server, `https://HOST/api/v3`.",
    )
    gitlab_url: Address = Field(
        default="https://gitlab.com", description="GitLab's address, with its sub-path if any."
    )
    gitlab_token: SecretStr | None = Field(
        default=None, description="An access token with the scopes `api` and `write_repository`."
    )
    gitlab_webhook_secret: SecretStr | None = Field(
        default=None, description="The secret token of GitLab's webhook."
    )
    gitlab_signing_token: SecretStr | None = Field(
        default=None,
        description="The webhook's signing token (`whsec_…`). Once set, only signed webhooks pass.",
    )
    gitlab_commit_key_file: Path | None = Field(
        default=None, description="An SSH private key that signs the commits pushed to GitLab."
    )
    selftest_github_token: SecretStr | None = Field(
        default=None, description="A person's token, with which the `live` tier acts on GitHub."
    )
    selftest_gitlab_token: SecretStr | None = Field(
        default=None, description="A person's token, with which the `live` tier acts on GitLab."
    )

    @property
    def uses_github(self) -> bool:
        return bool(self.github_app_id or self.github_private_key or self.github_private_key_file)

    @property
    def uses_gitlab(self) -> bool:
        return bool(self.gitlab_token)
