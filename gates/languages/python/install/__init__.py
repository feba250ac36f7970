"""Building a Python repository's test environment, with uv, inside the sandbox."""

from gates.languages.python.install.build import build_environment
from gates.languages.python.install.tools import InstalledTool, install_tool
from gates.languages.python.project.packages import package_of

__all__ = ["InstalledTool", "build_environment", "install_tool", "package_of"]
