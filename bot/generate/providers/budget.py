"""Counting what a run spends, and refusing the call that could take it past a cap."""

import threading
from collections.abc import Callable

from bot.generate.providers import prices
from bot.generate.providers.protocol import Prompt, Reply, TokenUsage
from bot.values.request import Resources
from bot.values.results import Cost
from gates.errors import LimitError

# Thinking counts towards these. A tight budget shortens the reply before it forbids the call.
_REPLY_LENGTHS = (24_000, 12_000, 6_000, 3_000)
_CHARACTERS_PER_TOKEN = 3  # fewer than in real code, so that the estimate errs high


class Budget:
    """Safe to use from threads."""

    def __init__(self, resources: Resources) -> None:
        self._settings = resources.settings
        self._allowance = resources.allowance
        self._cap = self._settings.max_dollars_per_run
        self._cap_setting = "TESTWRIGHT_MAX_DOLLARS_PER_RUN"
        self._committed = 0.0  # spent, and set aside for calls under way
        self._under_way = 0
        self._usages: list[TokenUsage] = []
        self._changed = threading.Condition()

    def lower_to(self, repository_cap: float | None) -> None:
        if repository_cap is not None and repository_cap < self._cap:
            self._cap, self._cap_setting = repository_cap, "`max_dollars` in .testwright.toml"

    @property
    def cost(self) -> Cost:
        usages = list(self._usages)
        priced = [prices.dollars(usage, self._settings) for usage in usages]
        return Cost(
            calls=len(usages),
            input_tokens=sum(usage.input_tokens for usage in usages),
            output_tokens=sum(usage.output_tokens for usage in usages),
            cache_read_tokens=sum(usage.cache_read_tokens for usage in usages),
            cache_write_tokens=sum(usage.cache_write_tokens for usage in usages),
            dollars=None if None in priced else round(sum(filter(None, priced)), 6),
        )

    def spend(self, prompt: Prompt, send: Callable[[Prompt, int], Reply]) -> Reply:
        """Raises LimitError, with nothing sent, if even a short reply could pass a cap."""
        max_tokens, reserved = self._reserve(len(prompt.text) // _CHARACTERS_PER_TOKEN)
        usage = TokenUsage()
        try:
            reply = send(prompt, max_tokens)
            usage = reply.usage
            return reply
        finally:
            self._settle(reserved, usage)

    def _reserve(self, prompt_tokens: int) -> tuple[int, float]:
        with self._changed:
            # Calls under way rarely use all that was set aside, so it pays to wait for them.
            self._changed.wait_for(
                lambda: (
                    not self._under_way
                    or self._committed + self._worst(prompt_tokens, _REPLY_LENGTHS[0]) <= self._cap
                )
            )
            refusal = (
                f"The next model call could cost more than this run's budget of ${self._cap:g} "
                f"allows. To go further, raise {self._cap_setting}."
            )
            for max_tokens in _REPLY_LENGTHS:
                worst = self._worst(prompt_tokens, max_tokens)
                if self._committed + worst > self._cap:
                    continue
                if self._allowance and (cap := self._allowance.reserve(worst)):
                    refusal = f"The next model call could pass a spending cap: {cap.rstrip('.')}."
                    continue
                self._committed += worst
                self._under_way += 1
                return max_tokens, worst
            raise LimitError(refusal)

    def _worst(self, prompt_tokens: int, max_tokens: int) -> float:
        usage = TokenUsage(cache_write_tokens=prompt_tokens, output_tokens=max_tokens)
        return prices.dollars_against_caps(usage, self._settings)

    def _settle(self, reserved: float, usage: TokenUsage) -> None:
        spent = prices.dollars_against_caps(usage, self._settings)
        with self._changed:
            self._committed += spent - reserved
            self._under_way -= 1
            if usage != TokenUsage():
                self._usages.append(usage)
            self._changed.notify_all()
        if self._allowance:
            self._allowance.settle(reserved, spent)
