"""Judges edits to existing tests: those that a change makes, and those that it calls for."""
