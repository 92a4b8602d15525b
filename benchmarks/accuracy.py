"""Predict-then-learn accuracy of the kernel model and of the tuner."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import datasets, evaluate, metrics, naive_bayes

import streamnb
from benchmarks import workloads
from benchmarks.harness import Row
from benchmarks.workloads import Stream


def accuracy(model: Any, stream: Stream) -> float:
    best = model.score_then_learn(stream.xs, stream.ys).argmax(axis=1)
    return float(np.mean(np.array(model.classes_)[best] == np.array(stream.ys)))


def run() -> Iterator[Row]:
    for name, least in [("Bananas", 0.70), ("ImageSegments", 0.81)]:
        ours = accuracy(streamnb.KernelNB(), workloads.river_set(name))
        yield Row(f"KernelNB accuracy, {name}", ours, "", target=least, higher_is_better=True)
        data = getattr(datasets, name)()
        theirs = evaluate.progressive_val_score(data, naive_bayes.GaussianNB(), metrics.Accuracy())
        yield Row(f"river GaussianNB accuracy, {name}", theirs.get(), "")
    for kind, name in itertools.product(
        ("multinomial", "bernoulli", "complement"), ("sms", "youtube", "spamassassin", "enron1")
    ):
        stream, tuned = workloads.corpus(name), streamnb.AutoTune(streamnb.create(kind))
        best = max(
            accuracy(streamnb.create(kind, alpha=alpha, min_count=min_count), stream)
            for alpha, min_count in itertools.product(tuned.alphas, tuned.min_counts)
        )
        gap = 100 * (best - accuracy(tuned, stream))
        yield Row(f"AutoTune behind its best cell, {kind}, {name}", gap, "points", target=0.5)
