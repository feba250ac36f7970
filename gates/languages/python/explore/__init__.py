"""Finds inputs on which a change matters, without a model, and writes them as tests."""

from gates.languages.python.explore.explorer import PythonExplorer

__all__ = ["PythonExplorer"]
