"""Asks a model for the edits that bring stale tests up to date."""
