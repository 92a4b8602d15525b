"""The spam filter's speed, beside bogofilter and river."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks import spam_peers as peers
from benchmarks.harness import Contender, Row, cpu_seconds, race
from benchmarks.spam_peers import Message
from benchmarks.spam_quality import corpus
from streamnb import SpamFilter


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


def run() -> Iterator[Row]:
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
