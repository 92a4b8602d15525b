"""Predict-then-learn through streamnb and through each peer, as timed contenders."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import vowpalwabbit
from sklearn import naive_bayes
from sklearn.feature_extraction.text import HashingVectorizer

from benchmarks.harness import Contender
from benchmarks.workloads import Stream

Entry = tuple[Contender, int]
BATCH = 1000


def one_by_one(build: Callable[[], Any], stream: Stream, timed: int | None = None) -> Entry:
    """With `timed`, only that many events at the end are timed: for peers too slow for more."""
    cut = 0 if timed is None else max(len(stream) - timed, 0)

    def prepare() -> Callable[[], None]:
        model = build()
        for x, y in zip(stream.xs[:cut], stream.ys[:cut], strict=True):
            model.learn_one(x, y)
        events = list(zip(stream.xs[cut:], stream.ys[cut:], strict=True))

        def work() -> None:
            for x, y in events:
                model.predict_proba_one(x)
                model.learn_one(x, y)

        return work

    return prepare, len(stream) - cut


def in_one_call(build: Callable[[], Any], stream: Stream) -> Entry:
    def prepare() -> Callable[[], object]:
        model = build()
        return lambda: model.score_then_learn(stream.xs, stream.ys)

    return prepare, len(stream)


def scikit_learn_batches(name: str, stream: Stream) -> Entry:
    """Each batch is scored, then learned: less than scoring each event after the one before."""
    classes = sorted(set(stream.ys))
    vectorizer = HashingVectorizer(alternate_sign=False, norm=None, n_features=2**16)

    def work() -> None:
        model = getattr(naive_bayes, name)()
        for start in range(0, len(stream), BATCH):
            matrix = vectorizer.transform(stream.xs[start : start + BATCH])
            if start:
                model.predict_proba(matrix)
            model.partial_fit(matrix, stream.ys[start : start + BATCH], classes)

    return lambda: work, len(stream)


def vowpal_wabbit_file(stream: Stream, folder: Path) -> Entry:
    """Its own driver, over a file of words that were cleaned beforehand."""
    labels = {label: i for i, label in enumerate(dict.fromkeys(stream.ys))}
    path = folder / "examples.vw"
    with path.open("w", encoding="utf-8") as file:
        for text, y in zip(stream.xs, stream.ys, strict=True):
            label = 2 * labels[y] - 1 if len(labels) == 2 else labels[y] + 1
            print(label, "|", *re.findall(r"\w+", text.lower()), file=file)
    options = ["--quiet", "--loss_function", "logistic", "-d", str(path)]
    options += ["--oaa", str(len(labels))] if len(labels) > 2 else []

    def work() -> None:
        workspace = vowpalwabbit.Workspace(arg_list=options)
        assert workspace.get_weighted_examples() == len(stream)
        workspace.finish()

    return lambda: work, len(stream)
