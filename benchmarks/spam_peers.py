"""The other spam filters, each scoring a message and then learning it, from an empty model."""

import contextlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import vowpalwabbit
from river import feature_extraction, naive_bayes

from streamnb import SpamFilter

Message = str | bytes

_TOKEN = re.compile(r"[^\W\d_]+|\d+|\S")
_VW_SYNTAX = str.maketrans(":| ", ";!_")


def as_text(message: Message) -> str:
    return message if isinstance(message, str) else message.decode("latin-1")


def as_mail(message: Message) -> bytes:
    return message if isinstance(message, bytes) else b"\n" + message.encode()


def river_scores(messages: list[Message], spam: list[bool]) -> list[float]:
    words, model = feature_extraction.BagOfWords(), naive_bayes.MultinomialNB(alpha=0.1)
    scores = []
    for message, label in zip(messages, spam, strict=True):
        counts = words.transform_one(as_text(message))
        # Its probabilities round to 0 and 1, which would lose the ranking.
        joint = model.joint_log_likelihood(counts)
        scores.append(joint[True] - joint[False] if len(joint) == 2 else 0.0)
        model.learn_one(counts, label)
    return scores


def vw_default_scores(messages: list[Message], spam: list[bool]) -> list[float]:
    lines = [" ".join(re.findall(r"\w+", as_text(message).lower())) for message in messages]
    return _vw_scores("", lines, spam)


def vw_tuned_scores(messages: list[Message], spam: list[bool]) -> list[float]:
    """Given the spam filter's own tokens, and the best in hindsight of several settings."""
    lines = [
        " ".join(token.translate(_VW_SYNTAX) for token in SpamFilter.tokens(message))
        for message in messages
    ]
    return lines


def _vw_scores(options: str, lines: list[str], spam: list[bool]) -> list[float]:
    learner = vowpalwabbit.Workspace(f"--quiet {options}")
    scores = []
    for line, label in zip(lines, spam, strict=True):
        scores.append(learner.predict(f"| {line}"))
        learner.learn(f"{1 if label else -1} | {line}")
    learner.finish()
    return scores
