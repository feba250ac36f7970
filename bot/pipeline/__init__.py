"""The steps from a change to a proposal. The command line and the worker run the same ones.

Each function here returns a result whatever happens: a crash is the outcome `failed`.
"""

from bot.pipeline.own_tests import gate
from bot.pipeline.reviewing import check_setup, prove_again, review

__all__ = ["check_setup", "gate", "prove_again", "review"]
