"""`streamnb.sklearn` beside scikit-learn, on the same sparse matrices of words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer

import streamnb.sklearn
from benchmarks import workloads
from benchmarks.harness import Contender, Row, race

MOST_BATCHES = 10


def contenders(estimator: Any, X: Any, y: np.ndarray, size: int) -> dict[str, Contender]:
    """The estimator has learned the corpus. Each run then takes the same few batches."""
    starts = range(0, len(y) - size + 1, size)[:MOST_BATCHES]
    batches = [(X[start : start + size], y[start : start + size]) for start in starts]
    estimator.fit(X, y)

    def after_learning() -> Any:
        """Ours keeps each word's scores between predictions. Learning has just dropped them."""
        estimator.partial_fit(*batches[0])
        return lambda: [estimator.predict_proba(part) for part, _ in batches]

    def again() -> Any:
        predict = after_learning()
        predict()
        return predict

    return {
        "`partial_fit`": lambda: lambda: [estimator.partial_fit(*batch) for batch in batches],
        "`predict_proba` after learning": after_learning,
        "`predict_proba` again": again,
    }


def compare(name: str, title: str, X: Any, y: np.ndarray, size: int) -> Iterator[Row]:
    rows = size * min(len(y) // size, MOST_BATCHES)
    ours = contenders(getattr(streamnb.sklearn, name)(), X, y, size)
    theirs = contenders(getattr(naive_bayes, name)(), X, y, size)
    for method, own in ours.items():
        peer = {"scikit-learn": (theirs[method], rows)}
        yield race(f"{name} {method}, {title}, {size:,} at a time", (own, rows), peer)


def run() -> Iterator[Row]:
    sms, mail = workloads.corpus("sms"), workloads.corpus("enron1")
    for stream, vectorizer in [
        (sms, CountVectorizer()),
        (sms, HashingVectorizer(alternate_sign=False)),
        (mail, CountVectorizer()),
        (mail, HashingVectorizer(alternate_sign=False)),
        (workloads.texts(20_000, 50_000, 20), TfidfVectorizer()),
    ]:
        X, y = vectorizer.fit_transform(stream.xs), np.array(stream.ys)
        title = f"{stream.name}, {type(vectorizer).__name__}"
        for size in (1, 100, len(y)):
            yield from compare("MultinomialNB", title, X, y, size)
        for name in ("BernoulliNB", "ComplementNB"):
            yield from compare(name, title, X, y, len(y))
