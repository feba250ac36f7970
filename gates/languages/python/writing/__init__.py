"""Writing Python tests that look as if they had always been in the repository."""

from gates.languages.python.writing.writer import PythonWriter

__all__ = ["PythonWriter"]
