"""The spam filter's errors, beside bogofilter, river and Vowpal Wabbit."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks import spam_peers as peers
from benchmarks.harness import Row, corpus_rows
from benchmarks.spam_peers import Message
from streamnb import SpamFilter
from tests.spam.feedback import by_date
from tests.spam.measures import (
    LEAST_CAUGHT,
    MOST_ERROR,
    calibration_error,
    chances_of_spam,
    ranking_error,
)

Corpus = tuple[list[Message], list[bool]]


def corpus(name: str) -> Corpus:
    if name.endswith(" by date"):
        return by_date(*corpus(name.removesuffix(" by date")))
    rows = corpus_rows(name)
    messages = [row["text"] if "text" in row else row["email"].encode("latin-1") for row in rows]
    return messages, [row["label"] == "spam" for row in rows]


def quality(name: str, messages: list[Message], labels: list[bool]) -> Iterator[Row]:
    with ThreadPoolExecutor(1) as pool:  # bogofilter takes two processes a message
        bogofilter = pool.submit(peers.bogofilter_scores, messages, labels)
        tuned = min(
            ranking_error(scores, labels) for scores in peers.vw_tuned_scores(messages, labels)
        )
        ready_made = {
            "river": ranking_error(peers.river_scores(messages, labels), labels),
            "Vowpal Wabbit": ranking_error(peers.vw_default_scores(messages, labels), labels),
            "bogofilter": ranking_error(bogofilter.result(), labels),
        }
    probabilities, verdicts = SpamFilter().score_then_learn_verdicts(messages, labels)
    chances = chances_of_spam(probabilities)
    spam, flagged = np.array(labels), np.array(verdicts) == "spam"
    error, title = ranking_error(chances, spam), f"{name}: 1-ROCA"
    yield Row(title, error, "%", target=MOST_ERROR[name])
    for peer, theirs in ready_made.items():
        yield Row(title, error, "%", peer, theirs, 2)
    yield Row(title, error, "%", "Vowpal Wabbit, tuned in hindsight", tuned, 1)
    yield Row(f"{name}: ham judged spam", 100 * flagged[~spam].mean(), "%", target=0.5)
    caught, least = 100 * flagged[spam].mean(), LEAST_CAUGHT[name]
    yield Row(f"{name}: spam judged spam", caught, "%", target=least, higher_is_better=True)
    yield Row(f"{name}: calibration error", calibration_error(chances, spam), "", target=0.02)


def run() -> Iterator[Row]:
    for name in MOST_ERROR:
        yield from quality(name, *corpus(name))
