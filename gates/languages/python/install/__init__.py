"""Building a Python repository's test environment, with uv, inside the sandbox."""

from gates.languages.python.install.build import build_environment
from gates.languages.python.install.layout import package_of
from gates.languages.python.install.tools import Tool, install_tool

__all__ = ["Tool", "build_environment", "install_tool", "package_of"]
