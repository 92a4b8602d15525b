"""The `*_many` methods beside scikit-learn, on the same frames."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn import naive_bayes
from threadpoolctl import threadpool_limits

import streamnb
from benchmarks import workloads
from benchmarks.harness import Row, race


def compare(kind: str, title: str, frame: Any, ys: np.ndarray) -> Iterator[Row]:
    name, classes = streamnb.KINDS[kind], np.unique(ys)
    ours, theirs = streamnb.create(kind), getattr(naive_bayes, name)()
    calls: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "learn_many": (
            lambda: ours.learn_many(frame, ys),
            lambda: theirs.partial_fit(frame, ys, classes),
        ),
        "predict_proba_many": (
            lambda: ours.predict_proba_many(frame),
            lambda: theirs.predict_proba(frame),
        ),
        "predict_many": (lambda: ours.predict_many(frame), lambda: theirs.predict(frame)),
    }
    for method, (own_call, their_call) in calls.items():
        peer = {"scikit-learn": (lambda call=their_call: call, len(frame))}
        own = (lambda call=own_call: call, len(frame))
        # The time that idle BLAS threads spend spinning would count against scikit-learn.
        with threadpool_limits(1):
            row = race(f"{name} `{method}`, {title}", own, peer)
        yield row


def run() -> Iterator[Row]:
    shapes = [(100, 20, 2), (100_000, 20, 2), (20_000, 20, 50), (5000, 500, 2)]
    for kind in ("multinomial", "bernoulli", "complement", "categorical", "gaussian"):
        for size, width, classes in shapes:
            matrix, ys = workloads.table(kind, size, width, classes)
            frame = pd.DataFrame(matrix, columns=[f"c{j}" for j in range(width)])
            title = f"{size:,} x {width}, {classes} classes"
            yield from compare(kind, f"pandas {title}", frame, ys)
            if size == 100_000:
                yield from compare(kind, f"Polars {title}", pl.DataFrame(matrix, list(frame)), ys)
    sms = workloads.corpus("sms")
    sparse = streamnb.Tokenizer().transform_many(pd.Series(sms.xs))
    for kind in ("multinomial", "bernoulli", "complement"):
        yield from compare(kind, "sparse pandas, sms", sparse, np.array(sms.ys))
