"""Made-up messages that are hard enough for the settings to matter."""

import numpy as np

from streamnb.consumers.records.message import Message

_SPAM_SHARE = 0.3
_MISLABELLED = 0.02
_WORDS = 12
# Everyone uses the common words. The evidence is spread thin over many rare ones, which too much
# smoothing drowns and too high a minimum count discards.
_COMMON, _RARE = 200, 800
_RARE_SHARE = 0.4
_MISLEADING = 0.06


def synthetic_messages(count: int, seed: int = 0) -> list[Message]:
    chance = np.random.default_rng(seed)
    shape = count, _WORDS
    spam = chance.random(count) < _SPAM_SHARE
    spammy = spam[:, None] ^ (chance.random(shape) < _MISLEADING)
    rare = _COMMON + _RARE * spammy + _skewed(chance, _RARE, shape, 0.6)
    words = np.where(chance.random(shape) < _RARE_SHARE, rare, _skewed(chance, _COMMON, shape, 1))
    labels = spam ^ (chance.random(count) < _MISLABELLED)
    return [
        Message(" ".join(f"w{word}" for word in row), "spam" if label else "ham")
        for row, label in zip(words.tolist(), labels.tolist(), strict=True)
    ]


def _skewed(
    chance: np.random.Generator, size: int, shape: tuple[int, int], power: float
) -> np.ndarray:
    """Numbers below `size`, the low ones more often, as with real words."""
    weights = np.arange(1.0, size + 1) ** -power
    return chance.choice(size, shape, p=weights / weights.sum())
