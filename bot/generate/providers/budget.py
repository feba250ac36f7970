"""Counting what a run spends, and refusing the call that could take it past a cap."""

import asyncio
import threading
from collections.abc import Awaitable, Callable

from bot.generate.providers import prices
from bot.generate.providers.protocol import CHARACTERS_PER_TOKEN, Attempt, Prompt, Reply, TokenUsage
from bot.generate.providers.room import ENOUGH_TOKENS, reply_lengths
from bot.values.request import PULL_REQUEST_CAP, Resources
from bot.values.results import Cost
from gates.errors import LimitError, SpendingCapError

_SECONDS_BETWEEN_LOOKS = 0.05


class Budget:
    """Safe to use from threads."""

    def __init__(self, resources: Resources) -> None:
        self._settings = resources.settings
        self._allowance = resources.allowance
        self._cap = self._settings.max_dollars_per_run
        self._is_repositorys_cap = False
        self._committed = 0.0  # spent, and set aside for calls under way
        self._under_way = 0
        self._usages: list[TokenUsage] = []
        self._lock = threading.Lock()

    def lower_to(self, repository_cap: float | None) -> None:
        if repository_cap is not None and repository_cap < self._cap:
            self._cap, self._is_repositorys_cap = repository_cap, True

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

    async def spend(
        self,
        prompt: Prompt,
        send: Callable[[Prompt, Attempt], Awaitable[Reply]],
        at_once: int,
        most_tokens: int | None = None,
    ) -> Reply:
        """`at_once` calls share what is left of the budget.

        Raises LimitError, with nothing sent, if even a short reply could pass a cap.
        """
        prompt_tokens = len(prompt.text) // CHARACTERS_PER_TOKEN
        lengths = reply_lengths(self._settings)
        lengths = [each for each in lengths if each <= (most_tokens or each)]
        while (reservation := self._reserve(prompt_tokens, at_once, lengths)) is None:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        max_tokens, reserved = reservation
        attempt, usage = Attempt(prompt_tokens, max_tokens), TokenUsage()
        try:
            reply = await send(prompt, attempt)
            usage = reply.usage
            return reply
        except asyncio.CancelledError:
            usage = attempt.estimate
            raise
        finally:
            self._settle(reserved, usage)

    def _reserve(
        self, prompt_tokens: int, at_once: int, lengths: list[int]
    ) -> tuple[int, float] | None:
        """The reply's length and the dollars set aside, or None if it pays to wait."""
        with self._lock:
            left = self._cap - self._committed
            share = left / max(1, at_once - self._under_way)
            # Calls under way rarely use all that was set aside.
            enough = min(lengths[0], ENOUGH_TOKENS)
            if self._under_way and self._worst(prompt_tokens, enough) > left:
                return None
            shared_cap = None
            for max_tokens in lengths:
                worst = self._worst(prompt_tokens, max_tokens)
                if worst > (share if max_tokens > enough else left):
                    continue
                if self._allowance and (shared_cap := self._allowance.reserve(worst)):
                    continue
                self._committed += worst
                self._under_way += 1
                return max_tokens, worst
            if self._under_way:
                return None
            raise self._refusal(shared_cap)

    def _refusal(self, shared_cap: str | None) -> LimitError:
        if shared_cap:
            kind = LimitError if shared_cap == PULL_REQUEST_CAP else SpendingCapError
            return kind(f"The next model call could pass a spending cap: {shared_cap.rstrip('.')}.")
        cause = (
            f"The next model call could cost more than this run's budget of ${self._cap:g} allows."
        )
        if self._is_repositorys_cap:
            return LimitError(f"{cause} To go further, raise `max_dollars` in .testwright.toml.")
        advice = "To go further, raise TESTWRIGHT_MAX_DOLLARS_PER_RUN."
        return LimitError(cause, operator_advice=advice)

    def _worst(self, prompt_tokens: int, max_tokens: int) -> float:
        usage = TokenUsage(cache_write_tokens=prompt_tokens, output_tokens=max_tokens)
        return prices.dollars_against_caps(usage, self._settings)

    def _settle(self, reserved: float, usage: TokenUsage) -> None:
        spent = prices.dollars_against_caps(usage, self._settings)
        with self._lock:
            self._committed += spent - reserved
            self._under_way -= 1
            if usage != TokenUsage():
                self._usages.append(usage)
            if self._allowance:
                self._allowance.settle(reserved, spent)
