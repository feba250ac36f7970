import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.forge_samples import HOW_TO_INCLUDE

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Each is the start of a variable's name.
PRIVATE_VARIABLES = (
    *("TESTWRIGHT_", "REDIS_URL", "XDG_", "ANTHROPIC_", "CLAUDE", "OPENAI_"),
    *("AWS_", "AZURE_", "ARM_", "IDENTITY_", "MSI_"),
    *("GOOGLE_", "GCLOUD_", "GCP_", "CLOUDSDK_", "CLOUD_ML_", "VERTEX_"),
)


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the developer's home, model access, cloud credentials or Testwright settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(PRIVATE_VARIABLES):
                patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def data_dir():
    """Shared between test runs, so that each environment is installed once."""
    path = Path(tempfile.gettempdir(), f"testwright-tests-{os.getuid()}")
    path.mkdir(exist_ok=True)
    return path


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", ())
    if left_out := [report for report in skipped if HOW_TO_INCLUDE in str(report.longrepr)]:
        terminalreporter.write_line(
            f"Left out: {len(left_out)} checks against captured webhooks and GitLab's schema. "
            f"{HOW_TO_INCLUDE}",
            yellow=True,
        )
