"""Explaining, changing a setting, merging, saving and loading."""

import copy
import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from river import naive_bayes
from sklearn import naive_bayes as scikit_learn
from sklearn.feature_extraction import DictVectorizer

import streamnb
from benchmarks import workloads
from benchmarks.drivers import Entry
from benchmarks.harness import Row, cpu_seconds, race
from benchmarks.workloads import Stream
from streamnb.atomic import replacing

WORD_KINDS = ("multinomial", "bernoulli", "complement")


def calls(call: Callable[[Any], object], arguments: Any = (None,)) -> Entry:
    return lambda: lambda: [call(argument) for argument in arguments], len(arguments)


def alone(title: str, entry: Entry) -> Row:
    return Row(title, cpu_seconds(entry[0]) / entry[1] * 1e6, "us")


def peers_of(kind: str, stream: Stream) -> dict[str, Any]:
    """The peers' models after the stream, each with what it needs to read named features."""
    name = streamnb.KINDS[kind]
    if not hasattr(naive_bayes, name):
        return {}
    peers = {"river": getattr(naive_bayes, name)()}
    for x, y in zip(stream.xs, stream.ys, strict=True):
        peers["river"].learn_one(x, y)
    if kind in WORD_KINDS:
        vectorizer = DictVectorizer()
        matrix = vectorizer.fit_transform(stream.xs)
        matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
        peers["scikit-learn"] = vectorizer, getattr(scikit_learn, name)().fit(matrix, stream.ys)
    return peers


def measure(kind: str, stream: Stream, folder: Path) -> Iterator[Row]:
    model, peers = streamnb.create(kind), peers_of(kind, stream)
    model.learn_many(stream.xs, stream.ys)

    def title(action: str) -> str:
        return f"{type(model).__name__} {action}, {stream.name}"

    def pickled(peer: str) -> None:
        with replacing(folder / peer) as file:
            pickle.dump(peers[peer], file, pickle.HIGHEST_PROTOCOL)

    def changed(target: Any, name: str, value: float) -> None:
        setattr(target, name, value)
        target.predict_proba_one(stream.xs[0])

    def compared(action: str, ours: Entry, theirs: dict[str, Entry]) -> Row:
        return race(title(action), ours, theirs) if theirs else alone(title(action), ours)

    yield alone(title("`explain_one`"), calls(model.explain_one, stream.xs[:200]))
    river = {}
    if hasattr(peers.get("river"), "alpha") and (kind == "multinomial" or model.n_features < 1e5):
        river["river"] = calls(lambda v: changed(peers["river"], "alpha", v), [0.5, 1] * 5)
    ours = calls(lambda value: changed(model, "alpha", value), [0.5, 1] * 50)
    yield compared("new alpha and a prediction", ours, river)
    ours = calls(lambda value: changed(model, "min_count", value), [1, 0])
    yield alone(title("new min_count and a prediction"), ours)
    twin = copy.deepcopy(model)
    yield alone(title("`merge`"), calls(twin.merge, [model]))
    ours = calls(lambda _: streamnb.save(model, folder / "ours"))
    yield compared("`save`", ours, {peer: calls(pickled, [peer]) for peer in peers})
    reads = {peer: calls(lambda p: pickle.loads(p.read_bytes()), [folder / peer]) for peer in peers}
    yield compared("`load`", calls(streamnb.load, [folder / "ours"]), reads)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for stream in [workloads.corpus("sms"), workloads.every_word(1_000_000)]:
            dicts = stream.as_dicts()
            for kind in WORD_KINDS:
                yield from measure(kind, dicts, Path(folder))
        for kind in ("categorical", "gaussian", "kernel", "mixed"):
            yield from measure(kind, workloads.rows(kind, 2000, 10, 50), Path(folder))
