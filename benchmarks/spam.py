"""The spam filter's errors and speed, beside bogofilter, river and Vowpal Wabbit."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from benchmarks import spam_peers as peers
from benchmarks.harness import Contender, Row, corpus_rows, cpu_seconds, race
from benchmarks.spam_peers import Message
from streamnb import SpamFilter
from tests.spam.measures import MOST_ERROR, calibration_error, ranking_error

Corpus = tuple[list[Message], list[bool]]


def corpus(name: str) -> Corpus:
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
    chances, spam, flagged = probabilities[:, 1], np.array(labels), np.array(verdicts) == "spam"
    chances[0] = 0.5  # an empty filter gives no probability, and its score is that of a tie
    error, title = ranking_error(chances, spam), f"{name}: 1-ROCA"
    yield Row(title, error, "%", target=MOST_ERROR[name])
    for peer, theirs in ready_made.items():
        yield Row(title, error, "%", peer, theirs, 2)
    yield Row(title, error, "%", "Vowpal Wabbit, tuned in hindsight", tuned, 1)
    yield Row(f"{name}: ham judged spam", 100 * flagged[~spam].mean(), "%", target=0.5)
    caught, least = 100 * flagged[spam].mean(), None if name == "youtube" else 85
    yield Row(f"{name}: spam judged spam", caught, "%", target=least, higher_is_better=True)
    yield Row(f"{name}: calibration error", calibration_error(chances, spam), "", target=0.02)


def one_by_one(
    new_model: Callable[[], Any], messages: list[Message], labels: list[bool]
) -> Contender:
    def work() -> None:
        model = new_model()
        for message, label in zip(messages, labels, strict=True):
            model.predict_proba_one(message)
            model.learn_one(message, label)

    return lambda: work


def interfaces(messages: list[Message], labels: list[bool]) -> dict[str, Contender]:
    ids = [f"m{i}" for i in range(len(messages))]
    return {
        "one at a time": one_by_one(SpamFilter, messages, labels),
        "in one call": lambda: partial(SpamFilter().score_then_learn, messages, labels),
        "in one call, with ids and verdicts": lambda: partial(
            SpamFilter().score_then_learn_verdicts, messages, labels, ids=ids
        ),
    }


def speed() -> Iterator[Row]:
    texts, labels = corpus("sms")
    river = {"river": (one_by_one(peers.river_pipeline, texts, labels), len(texts))}
    for how, ours in interfaces(texts, labels).items():
        yield race(f"SMS scored and learned {how}", (ours, len(texts)), river, 25)
    mails, labels = corpus("spamassassin")
    theirs = min(peers.bogofilter_bulk_seconds(mails, labels) for _ in range(3)) / len(mails) * 1e6
    for how, ours in interfaces(mails, labels).items():
        time = cpu_seconds(ours, repeats=3, budget=5) / len(mails) * 1e6
        yield Row(
            f"E-mail parsed, scored and learned {how}", time, "us", "bogofilter -M", theirs, 3
        )


def run() -> Iterator[Row]:
    yield from speed()
    for name in MOST_ERROR:
        yield from quality(name, *corpus(name))
