"""The project's own formatter, linter and type checker, applied to added tests."""

from gates.languages.python.style.fitting import Style

__all__ = ["Style"]
