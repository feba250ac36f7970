"""Choosing, among the test files that cover a module, the one that a test most resembles."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from gates.values import TestFile

# How much more alike a file must be to win over the one ranked before it.
_HEAD_START = 0.1


def closest_home(test: TestFile, homes: Sequence[TestFile]) -> TestFile | None:
    """`test` holds one test with what it needs. `homes` come best first."""
    vocabularies = [_vocabulary(home) for home in homes]
    wanted = _vocabulary(test)

    def likeness(rank: int) -> float:
        """The share of the test's names that this file uses more densely than the others do."""
        shares = []
        for name in wanted:
            densities = [_density(name, vocabulary) for vocabulary in vocabularies]
            if any(densities):
                shares.append(densities[rank] / sum(densities))
        return sum(shares) / (len(shares) or 1) - _HEAD_START * rank

    return homes[max(range(len(homes)), key=likeness)] if homes else None


def _vocabulary(file: TestFile) -> Counter[bytes]:
    return Counter(re.findall(rb"[A-Za-z_]\w{2,}", file.content))


def _density(name: bytes, vocabulary: Counter[bytes]) -> float:
    return vocabulary[name] / math.sqrt(vocabulary.total() or 1)
