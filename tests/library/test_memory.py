"""What growing, saving, loading and scoring take beside the model itself."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from streamnb import CategoricalNB, MultinomialNB, load, model_file, save
from tests.library.streams import build


def peak_of(action):
    """The result, and the most bytes that were asked for at one time."""
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def many_classes():
    model = MultinomialNB()
    model.learn_many([{}] * 200, range(200))
    model.learn_one(dict.fromkeys(range(5000), 1), 0)
    model.unlearn_one({0: 1}, 0)
    return model


def long_keys():
    model = CategoricalNB()
    model.learn_many([{"note": f"{i:060000}"} for i in range(130)], [0] * 130)
    return model


@pytest.mark.parametrize("make", [many_classes, long_keys])
def test_a_snapshot_takes_one_copy_and_decoding_only_the_model(make, tmp_path):
    model = make()
    pieces, peak = peak_of(lambda: model_file.pieces(model_file.capture(model)))
    data = b"".join(pieces)
    assert {*map(type, pieces)} == {bytes}
    assert peak < 1.05 * len(data)
    unaligned = memoryview(b"." + data)[1:]
    (twin, _), peak = peak_of(lambda: model_file.decode(unaligned))
    assert peak < 1.15 * len(data)
    assert model_file.encode(model_file.capture(twin)) == data
    save(model, tmp_path / "model.snb")
    assert peak_of(lambda: load(tmp_path / "model.snb"))[1] < 2.3 * len(data)


def test_a_snapshot_is_freed_without_a_garbage_collection():
    pieces = model_file.pieces(model_file.capture(many_classes()))
    largest = max(pieces, key=len)
    del pieces
    assert sys.getrefcount(largest) <= 2


@pytest.mark.parametrize("kind", ["multinomial", "categorical", "gaussian", "mixed"])
def test_scoring_and_explaining_take_no_memory_for_each_feature_in_each_class(kind):
    model = build(kind)
    model.learn_many([{"x": c} for c in range(1000)], range(1000))
    event = dict.fromkeys(range(10_000), 1.0)
    assert peak_of(lambda: (model.predict_one(event), model.explain_one(event)))[1] < 10_000_000


@pytest.mark.slow
def test_text_that_normalising_swells_is_refused():
    text = "ß" * (2**25 + 1)
    model = MultinomialNB()
    with pytest.raises(ValueError, match="once normalised"):
        model.learn_many(["fine", text], ["a", "b"])
    assert model.n_learned == 0


def test_rows_survive_being_moved_in_chunks():
    model, names = MultinomialNB(), [f"{i:0300}" for i in range(30_000)]
    for c in range(30):
        model.learn_one(dict.fromkeys(names[: 1000 * (c + 1)], c + 1), c)
    store = model._engine.stores[0]
    expected = np.where(np.arange(30_000)[:, None] < 1000 * np.arange(1, 31), np.arange(1, 31), 0)
    assert np.array_equal(store.rows[:, 1:], expected)
    assert list(map(store.table.name, range(30_000))) == names


GROWTH = """
import re, streamnb
def memory(name):
    return 1024 * int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
model = streamnb.create({kind!r}, max_features=200_000)
start = memory("VmRSS")
for c in range(50):
    model.learn_one(dict.fromkeys(range(4000 * c, 4000 * (c + 1)), 1), c)
for c in range(50, 100):
    model.learn_one(dict.fromkeys(range(1000 * c + 150_000, 1000 * c + 151_000), 1), c)
print(memory("VmHWM") - start)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
def test_growing_widening_and_evicting_hold_no_second_copy(kind):
    program = [sys.executable, "-c", GROWTH.format(kind=kind)]
    peak = int(subprocess.run(program, capture_output=True, check=True, env={}).stdout)
    assert peak < 1.4 * 200_000 * (64 + 100 * 8)
