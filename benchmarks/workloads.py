"""Seeded streams for the library's benchmarks."""

import dataclasses
import functools
from typing import Any

import numpy as np
from river import datasets

from benchmarks.harness import corpus_rows
from streamnb import Tokenizer

_LATIN = "abcdefghijklmnopqrstuvwxyz"
_CYRILLIC = "абвгдежзиклмнопрстуфхцчшэя"


@dataclasses.dataclass(frozen=True)
class Stream:
    name: str
    xs: list[Any]
    ys: list[Any]

    def __len__(self) -> int:
        return len(self.xs)

    def __getitem__(self, part: slice) -> Stream:
        return Stream(self.name, self.xs[part], self.ys[part])

    def times(self, repeats: int) -> Stream:
        return Stream(self.name, self.xs * repeats, self.ys * repeats)

    def as_dicts(self) -> Stream:
        return Stream(self.name, list(map(Tokenizer().transform_one, self.xs)), self.ys)


@functools.cache
def corpus(name: str) -> Stream:
    rows = corpus_rows(name)
    texts = [row.get("text", row.get("email")) for row in rows]
    return Stream(name, texts, [row["label"] for row in rows])


def river_set(name: str) -> Stream:
    return Stream(name, *map(list, zip(*getattr(datasets, name)(), strict=True)))


def spell(number: int, alphabet: str = _LATIN) -> str:
    number, letters = number + 26**2, []
    while number:
        number, digit = divmod(number, 26)
        letters.append(alphabet[digit])
    return "".join(letters)


def texts(
    size: int, vocabulary: int, classes: int = 2, cyrillic: bool = False, even: bool = False
) -> Stream:
    """Messages of 16 words, drawn by Zipf's law; or evenly, which defeats the CPU's cache."""
    rng = np.random.default_rng(0)
    ys = rng.integers(0, classes, size)
    shares = rng.random((size, 16))
    ranks = (shares * vocabulary if even else vocabulary**shares).astype(int) + ys[:, None]
    word = functools.cache(lambda rank: spell(rank % vocabulary, _CYRILLIC if cyrillic else _LATIN))
    name = f"{vocabulary:,} {'Cyrillic ' * cyrillic}words, {classes} classes"
    return Stream(name, [" ".join(map(word, row)) for row in ranks.tolist()], ys.tolist())


@functools.cache
def every_word(vocabulary: int) -> Stream:
    """Messages that teach a model all the words that `texts` draws from."""
    starts = range(0, vocabulary, 16)
    xs = [" ".join(map(spell, range(start, min(start + 16, vocabulary)))) for start in starts]
    return Stream(f"{vocabulary:,} words", xs, [i % 2 for i in range(len(xs))])


def table(kind: str, size: int, width: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """A matrix of the values that a kind of model takes, and labels."""
    rng = np.random.default_rng(1)
    ys = rng.integers(0, classes, size)
    if kind == "categorical":
        return rng.integers(0, 8, (size, width)) + ys[:, None] % 3, ys
    if kind in ("gaussian", "kernel", "mixed"):
        return rng.normal(ys[:, None] / classes, 1, (size, width)), ys
    return rng.poisson(1 + ys[:, None] / classes, (size, width)), ys


def rows(kind: str, size: int, width: int, classes: int) -> Stream:
    matrix, ys = table(kind, size, width, classes)
    names = [f"feature{j}" for j in range(width)]
    cells = [[f"v{v}" for v in row] for row in matrix] if kind == "categorical" else matrix.tolist()
    xs = [dict(zip(names, row, strict=True)) for row in cells]
    return Stream(f"{width} features, {classes} classes", xs, ys.tolist())
