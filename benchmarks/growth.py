"""How time and memory grow with the vocabulary, the stream and the message."""

import functools
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

from river import naive_bayes

import streamnb
from benchmarks import workloads
from benchmarks.drivers import in_one_call, one_by_one
from benchmarks.harness import Row, cpu_seconds
from benchmarks.workloads import Stream

COUNT_KINDS = ("multinomial", "bernoulli", "complement", "categorical")


def suited(kind: str, stream: Stream) -> Stream:
    if kind != "categorical":
        return stream
    return Stream(
        stream.name,
        [{"word": word} for x in stream.xs for word in x.split()],
        [y for y in stream.ys for _ in range(16)],
    )


def seconds_an_event(kind: str, half_life: int | None, vocabulary: int) -> float:
    model = streamnb.create(kind, half_life=half_life)
    lesson = suited(kind, workloads.every_word(vocabulary))
    model.learn_many(lesson.xs, lesson.ys)
    assert model.n_features == vocabulary
    stream = suited(kind, workloads.texts(40_000, vocabulary, even=True))[:100_000]
    return cpu_seconds(one_by_one(lambda: model, stream)[0], 3) / len(stream)


def traced(work: Callable[[], Any]) -> tuple[int, int]:
    """The bytes that the work's result holds, and the most held on the way."""
    tracemalloc.start()
    try:
        _kept = work()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def bytes_a_feature(build: Callable[[], Any], kind: str, vocabulary: int) -> float:
    texts = workloads.every_word(vocabulary)

    def work() -> Any:
        model = build()
        for text, y in zip(texts.xs, texts.ys, strict=True):
            for word in text.split():
                model.learn_one({"word": word} if kind == "categorical" else {word: 1}, y)
        return model

    return traced(work)[0] / vocabulary


def flat_memory() -> Row:
    model, peaks = streamnb.MultinomialNB(), []
    tracemalloc.start()
    for start in range(0, 10_000_000, 10_000):
        texts = [f"a{i} b{i}" for i in range(start, start + 10_000)]
        model.learn_many(texts, [0, 1] * 5000)
        if start in (1_990_000, 9_990_000):
            peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    title = f"Peak memory after 10 million events of new words, over {peaks[0] >> 20} MiB after 2"
    return Row(title, peaks[1] / peaks[0], "x", target=1.1)


def tenfold(title: str, build: Callable[[], Any], usual: Stream, large: Stream) -> Iterator[Row]:
    runs = [in_one_call(build, stream)[0] for stream in (usual, large)]
    yield Row(f"Time for {title}", cpu_seconds(runs[1]) / cpu_seconds(runs[0]), "x", target=10)
    peaks = [traced(lambda run=run: run()())[1] for run in runs]
    yield Row(f"Memory for {title}", peaks[1] / peaks[0], "x", target=10)


def run() -> Iterator[Row]:
    for kind in COUNT_KINDS:
        for half_life in (None, 1000):
            small, large = (seconds_an_event(kind, half_life, size) for size in (10**4, 10**6))
            title = f"Time an event from 10,000 to 1,000,000 features, {kind}, {half_life=}"
            yield Row(title, large / small, "x", target=3)
    for kind in (*COUNT_KINDS, "gaussian"):
        name = streamnb.KINDS[kind]
        ours, theirs = (
            bytes_a_feature(getattr(library, name), kind, 100_000)
            for library in (streamnb, naive_bayes)
        )
        yield Row(f"Memory a feature, {name}", ours, "bytes", "river", theirs, 2)
    yield flat_memory()
    sms = workloads.corpus("sms")
    for kind in ("multinomial", "bernoulli"):
        build = functools.partial(streamnb.create, kind)
        yield from tenfold(f"ten times the messages, {kind}", build, sms, sms.times(10))
        joined = [
            Stream("", [" ".join(sms.xs[i : i + n]) for i in range(500)], sms.ys[:500])
            for n in (10, 100)
        ]
        yield from tenfold(f"messages ten times as long, {kind}", build, *joined)
    for kind in ("gaussian", "kernel"):
        wide = [workloads.rows(kind, 1000, width, 2) for width in (20, 200)]
        yield from tenfold(
            f"ten times the features, {kind}", lambda k=kind: streamnb.create(k), *wide
        )
