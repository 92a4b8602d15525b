import enum
import random
import struct
from pathlib import Path

import crc32c
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import AutoTune, CategoricalNB, ModelFileError, MultinomialNB, load, model_file, save
from tests.library.streams import KINDS, answers, stream, taught

scalars = st.one_of(
    st.text(st.characters(exclude_categories=())),
    st.integers(),
    st.booleans(),
    st.binary(),
    st.floats(-1e100, 1e100).filter(lambda number: not number.is_integer()),
)
names = st.recursive(scalars, lambda items: st.lists(items | st.none(), max_size=3).map(tuple))


def stored(model):
    return model_file.encode(model_file.capture(model))


@given(name=names, category=names, label=names | st.floats(allow_nan=False))
def test_types_survive(name, category, label):
    counts, categories = MultinomialNB(prior={label: 1}), CategoricalNB()
    counts.learn_one({name: 1}, label)
    categories.learn_one({name: category}, label)
    for model, feature in [(counts, name), (categories, (name, category))]:
        twin = model_file.decode(stored(model))[0]
        assert repr((twin.classes_, twin.prior)) == repr(([label], model.prior))
        assert repr(twin.top_features(label)[0][0]) == repr(feature)


def test_a_file_round_trip(tmp_path):
    model = taught("mixed", stream("mixed", 50, 1))
    save(model, tmp_path / "model.snb", extra={"marks": {0: 41}})
    assert answers(load(str(tmp_path / "model.snb")), "mixed") == answers(model, "mixed")
    assert model_file.decode((tmp_path / "model.snb").read_bytes())[1] == {"marks": {0: 41}}


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path, model = tmp_path / "model.snb", MultinomialNB()
    save(model, path)
    model.learn_one("new", "x")

    def disk_full(_):
        raise OSError("no space left")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        save(model, path)
    assert load(path).n_learned == 0
    assert list(tmp_path.iterdir()) == [path]


def test_a_label_that_would_not_come_back_is_refused(tmp_path):
    model = MultinomialNB()
    model.learn_one("hi", enum.IntEnum("Colour", "RED").RED)
    with pytest.raises(TypeError, match="cannot store a Colour"):
        save(model, tmp_path / "model.snb")


def test_every_cut_and_every_flipped_byte_is_noticed():
    data = stored(taught("multinomial", stream("multinomial", 5, 1)))
    for place in range(1, len(data)):
        with pytest.raises(ModelFileError, match="cut off"):
            model_file.decode(data[:place])
        with pytest.raises(ModelFileError):
            model_file.decode(data[:place] + bytes([data[place] ^ 16]) + data[place + 1 :])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "empty"),
        (lambda data: b"\x80\x04a pickle" * 9, "not a streamnb model"),
        (lambda data: data[:8] + struct.pack("<Q", 2) + data[16:], "version 2.*upgrade"),
        (lambda data: data + b"\n", "corrupt"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, change, message):
    (tmp_path / "bad.snb").write_bytes(change(stored(MultinomialNB())))
    with pytest.raises(ModelFileError, match=f"bad.snb: .*{message}"):
        load(tmp_path / "bad.snb")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_damage_under_a_valid_checksum_is_refused_or_harmless(kind):
    rng = random.Random(kind)
    events = stream(kind, 30, 2)
    body = stored(AutoTune(taught(kind, events), alphas=[0.5, 1], min_counts=[0, 2]))[:-4]
    doubles = [struct.pack("<d", x) for x in (np.nan, np.inf, -1, 0, 1e308, 64.5, 5e-324)]
    outcomes = set()
    for _ in range(300):
        data = bytearray(body)
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(32, rng.choice([min(900, len(data)), len(data)]) - 8)
            if rng.random() < 0.5:
                data[place] = rng.randrange(256)
            else:
                data[place - place % 8 : place - place % 8 + 8] = rng.choice(doubles)
        try:
            model = model_file.decode(bytes(data) + struct.pack("<I", crc32c.crc32c(data)))[0]
        except ModelFileError:
            outcomes.add("refused")
            continue
        scores = model.score_then_learn(*zip(*events, strict=True))
        assert scores.shape == (30, len(model.classes_))
        for x, y in events:
            model.unlearn_one(x, y)
        outcomes.add("used")
    assert outcomes == {"refused", "used"}


@pytest.mark.parametrize("kind", [*KINDS, "spam", "tuned"])
def test_files_of_format_1_still_open(kind):
    """These files are never written again: a later release must open them as they are."""
    model, expected = model_file.decode(
        (Path(__file__).parent / f"format1/{kind}.snb").read_bytes()
    )
    for x, scores in expected:
        assert model.joint_log_likelihood(x) == pytest.approx(scores, rel=1e-9)
    assert (len(expected), model.n_learned) == (3, 30)
