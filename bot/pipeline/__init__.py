"""The steps from a change to a proposal. The command line and the worker run the same ones.

Each function here returns a result whatever happens: a crash is the outcome `failed`.
"""

from bot.pipeline.checking import SetupCheck, check_setup
from bot.pipeline.own_tests import gate
from bot.pipeline.reviewing import prove_again, prove_updates_again, review

__all__ = ["SetupCheck", "check_setup", "gate", "prove_again", "prove_updates_again", "review"]
