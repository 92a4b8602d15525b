"""Predict-then-learn on a stream: one event at a time, in one call, and inside river pipelines."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from river import feature_extraction, naive_bayes, preprocessing

import streamnb
from benchmarks import workloads
from benchmarks.drivers import in_one_call, one_by_one, scikit_learn_batches, vowpal_wabbit_file
from benchmarks.harness import Row, cpu_seconds, race
from benchmarks.workloads import Stream

WORD_MODELS = ("MultinomialNB", "BernoulliNB", "ComplementNB")


def beside_river(name: str, stream: Stream, target: float = 50, timed: int = 2000) -> Row:
    river_name = name if hasattr(naive_bayes, name) else "GaussianNB"
    peer = {f"river {river_name}": one_by_one(getattr(naive_bayes, river_name), stream, timed)}
    ours = one_by_one(getattr(streamnb, name), stream)
    return race(f"{name} `*_one`, {stream.name}", ours, peer, target)


def words(stream: Stream, folder: Path) -> Iterator[Row]:
    dicts = stream.as_dicts()
    longer = stream.times(max(1, 4_000_000 // sum(map(len, stream.xs))))  # past any start-up cost
    vowpal_wabbit = vowpal_wabbit_file(longer, folder)
    for name in WORD_MODELS:
        # river's Bernoulli and Complement visit the whole vocabulary at every prediction.
        slow = name != "MultinomialNB"
        target = 500 if slow and stream.name == "sms" else 50
        yield beside_river(name, dicts, target, 3 if slow else 2000)
        ours = in_one_call(getattr(streamnb, name), longer)
        title = f"{name} `score_then_learn`, {stream.name}"
        yield race(title, ours, {"Vowpal Wabbit": vowpal_wabbit})
        if not slow:
            yield race(title, ours, {"scikit-learn": scikit_learn_batches(name, stream)}, 10)
    peer = one_by_one(
        lambda: feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(), stream, 2000
    )
    peers = {"river BagOfWords and MultinomialNB": peer}
    ours = one_by_one(streamnb.MultinomialNB, stream)
    yield race(f"MultinomialNB `*_one` on raw text, {stream.name}", ours, peers, 50)
    ours = one_by_one(lambda: streamnb.Tokenizer() | streamnb.MultinomialNB(), stream)
    yield race(f"Tokenizer and MultinomialNB in a pipeline, {stream.name}", ours, peers)


def tuning(kind: str, stream: Stream) -> Iterator[Row]:
    plain = functools.partial(streamnb.create, kind)
    for interface, drive in [("`*_one`", one_by_one), ("`score_then_learn`", in_one_call)]:
        tuned = cpu_seconds(drive(lambda: streamnb.AutoTune(plain()), stream)[0])
        title = f"AutoTune over plain {kind}, {interface}, {stream.name}"
        yield Row(title, tuned / cpu_seconds(drive(plain, stream)[0]), "x", target=5)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for stream in [
            workloads.corpus("sms"),
            workloads.corpus("enron1"),
            workloads.texts(5000, 1000, cyrillic=True),
            workloads.texts(5000, 1000, classes=50),
            workloads.texts(100_000, 1_000_000),
        ]:
            yield from words(stream, Path(folder))
    segments = workloads.river_set("ImageSegments")
    for stream in [segments, *(workloads.rows("gaussian", 3000, 10, c) for c in (2, 50))]:
        yield beside_river("GaussianNB", stream)
        yield beside_river("KernelNB", stream, 2)
        yield beside_river("MixedNB", stream, 2)
    for classes in (2, 50):
        yield beside_river("CategoricalNB", workloads.rows("categorical", 3000, 10, classes))
    ours, theirs = (
        one_by_one(lambda model=model: preprocessing.StandardScaler() | model(), segments)
        for model in (streamnb.GaussianNB, naive_bayes.GaussianNB)
    )
    yield race(
        "StandardScaler and GaussianNB in a pipeline, ImageSegments", ours, {"river": theirs}
    )
    for kind in ("multinomial", "bernoulli", "complement"):
        for corpus in ("sms", "enron1"):
            yield from tuning(kind, workloads.corpus(corpus))
    yield from tuning("gaussian", segments)
    yield from tuning("categorical", workloads.rows("categorical", 3000, 10, 2))
