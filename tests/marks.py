"""Sharing a matrix of tests between the default run and `script/test --all`."""

import pytest


def slow_except(values, *quick):
    """Parameters for a test or a fixture. Only the `quick` ones are in the default run."""
    assert set(quick) <= set(values)
    return [
        value if value in quick else pytest.param(value, marks=pytest.mark.slow) for value in values
    ]
