import enum
import pickle
import random
import struct
from pathlib import Path

import crc32c
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamnb
from streamnb import AutoTune, CategoricalNB, ModelFileError, MultinomialNB, load, model_file, save
from tests.library.streams import KINDS, answers, assert_alike, stream, taught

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
        (lambda data: data[:8] + struct.pack("<Q", 3) + data[16:], "version 3.*upgrade"),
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


def test_files_of_format_2_still_open():
    """Like those of format 1, this file is never written again."""
    model, expected = model_file.decode((Path(__file__).parent / "format2/spam.snb").read_bytes())
    for x, scores in expected:
        assert model.joint_log_likelihood(x) == pytest.approx(scores, rel=1e-9)
    model.learn_one(expected[0][0], "spam", id="m1")
    assert (len(expected), model.n_learned) == (3, 31)


@pytest.mark.parametrize("kind", [*KINDS, "spam"])
def test_a_file_has_the_oldest_format_that_holds_it(kind):
    version = struct.unpack_from("<Q", stored(AutoTune(taught(kind, []))), 8)[0]
    assert version == (2 if kind == "spam" else 1)


def numbers_in(state):
    """The place of each float, and of the first of each column of floats."""
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        if isinstance(value, float):
            yield state, key
        elif isinstance(value, np.ndarray) and value.dtype == float and value.size:
            state[key] = value = value.copy()
            yield from ((value.reshape(-1), column) for column in range(value.shape[-1]))
        elif isinstance(value, dict | list):
            yield from numbers_in(value)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("kind", [*KINDS, "spam"])
def test_a_number_that_is_not_finite_is_refused_unless_no_score_uses_it(kind, bad):
    events = [(x, "spam") for x, _ in stream(kind, 8, 3)]
    tuned = AutoTune(taught(kind, [*events[:4], (events[0][0], "ham")]), [1, 2], [0])
    tuned.learn_many(*zip(*events[4:], strict=True))
    captured, n_refused = model_file.capture(tuned), 0
    for holder, key in numbers_in([captured["learned"], captured["tuner"]["grid"]]):
        good, holder[key] = holder[key], bad
        try:
            twin = model_file.decode(model_file.encode(captured))[0]
            assert kind in ("gaussian", "kernel", "mixed")
            assert twin.predict_proba_one(events[0][0]) == tuned.predict_proba_one(events[0][0])
        except ModelFileError:
            n_refused += 1
        holder[key] = good
    assert n_refused > 10


@pytest.mark.parametrize(
    "key",
    [b"\x87", b"\xf8g", b"\xfca\xfdbc\xfe", b"\xf7" + b"\x7f" * 10, b"\xfc" * 100_000],
    ids=len,
)
def test_a_feature_name_that_cannot_be_read_is_refused(key):
    captured = model_file.capture(taught("multinomial", [("word", "x")]))
    store = captured["learned"]["stores"][0]
    store.update(keys=np.frombuffer(key, np.uint8), key_lengths=np.array([len(key)], np.uint32))
    with pytest.raises(ModelFileError, match="name is malformed"):
        model_file.decode(model_file.encode(captured))


@pytest.mark.parametrize(("column", "value"), [(1, 1e299), (1, 1e-320), (2, 1e266), (3, 1e299)])
def test_finite_moments_that_would_overflow_a_score_are_refused(column, value):
    captured = model_file.capture(taught("gaussian", [({"x": 1}, "a"), ({"x": 2}, "a")]))
    store = captured["learned"]["stores"][0]
    store["rows"] = store["rows"].copy()
    store["rows"][0, column] = value
    with pytest.raises(ModelFileError, match="out of range"):
        model_file.decode(model_file.encode(captured))


def test_a_sketch_far_heavier_than_its_moments_gives_finite_scores():
    captured = model_file.capture(taught("kernel", [({"x": 1}, "a"), ({"x": 2}, "b")]))
    store = captured["learned"]["stores"][0]
    store["rows"] = store["rows"].copy()
    store["rows"][0, 1] = 1e-315
    model = model_file.decode(model_file.encode(captured))[0]
    assert np.isfinite(model.score_many([{"x": 1}])).all()


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
def test_totals_that_do_not_follow_from_the_rows_are_worked_out_again(kind, column):
    model = taught(kind, stream(kind, 50, 4))
    captured = model_file.capture(model)
    (totals,) = captured["learned"]["stores"][0]["totals"]
    totals[1] = totals[1].copy()
    totals[1][-1, column] = 1e200
    assert_alike(model_file.decode(model_file.encode(captured))[0], model, kind)


def test_overflowed_third_and_fourth_moments_still_open():
    model = taught("gaussian", [({"x": x}, y) for x in (1e100, -1e100, 3e99) for y in "ab"])
    assert not np.isfinite(model_file.capture(model)["learned"]["stores"][0]["rows"]).all()
    assert model_file.decode(stored(model))[0].predict_proba_one({"x": 0}) == {"a": 0.5, "b": 0.5}


def test_a_model_past_its_max_features_opens_whole():
    captured = model_file.capture(taught("multinomial", [("a b c d e", "x")]))
    captured["params"]["max_features"] = 3
    model = model_file.decode(model_file.encode(captured))[0]
    assert model.n_features == 5
    assert model.clone({"max_features": 2}, include_attributes=True).n_features == 2


@pytest.mark.parametrize("kind", ["multinomial", "mixed", "spam"])
def test_an_older_tokenizers_file_opens_and_a_newer_ones_is_refused(kind, monkeypatch):
    path = Path(__file__).parent / f"format1/{kind}.snb"
    model, expected = model_file.decode(path.read_bytes())
    monkeypatch.setattr(type(model), "tokenizer_version", model.tokenizer_version + 1)
    later = load(path)
    assert later.joint_log_likelihood(expected[0][0]) == model.joint_log_likelihood(expected[0][0])
    later.learn_one(expected[0][0], later.classes_[0])
    assert later.n_learned == 31
    data = stored(later)
    monkeypatch.undo()
    with pytest.raises(ModelFileError, match=r"tokenizer version .* upgrade"):
        model_file.decode(data)


@pytest.mark.parametrize("kind", [*KINDS, "spam", "tuned"])
def test_nothing_decoded_holds_on_to_the_buffer(kind):
    model = load(Path(__file__).parent / f"format1/{kind}.snb")
    buffer = bytearray(model_file.encode(model_file.capture(model, np.arange(3.0))))
    twin, extra = model_file.decode(buffer)
    buffer.clear()  # refused while there is any view of it
    assert (twin.n_learned, extra.tolist()) == (30, [0, 1, 2])


def test_extra_goes_where_what_was_learned_goes(tmp_path):
    path, marks = tmp_path / "model.snb", {"marks": {0: 41}}

    def saved_extra(model, **given):
        save(model, tmp_path / "again.snb", **given)
        return model_file.decode((tmp_path / "again.snb").read_bytes())[1]

    save(AutoTune(taught("multinomial", [("win cash", "a")] * 2)), path, extra=marks)
    tuned = load(path)
    tuned.unlearn_one("win cash", "a")
    tuned.merge(MultinomialNB())
    for model in (tuned, tuned.model, AutoTune(tuned.model)):
        copies = pickle.loads(pickle.dumps(model)), model.clone(include_attributes=True)
        assert [saved_extra(each) for each in (model, *copies)] == [marks] * 3
        assert saved_extra(model.clone()) is saved_extra(model, extra=None) is None
        assert saved_extra(model, extra=[1]) == [1]
    fresh = MultinomialNB()
    fresh.merge(tuned)
    assert saved_extra(fresh) is None


def test_bytes_are_a_model_file_with_its_tuner_and_extra(tmp_path):
    tuned = streamnb.AutoTune(streamnb.MultinomialNB())
    tuned.learn_many(["win cash", "team lunch"] * 20, ["spam", "ham"] * 20)
    streamnb.save(tuned, tmp_path / "model.snb", extra={"note": 1})
    data = streamnb.to_bytes(tuned, extra={"note": 1})
    assert data == (tmp_path / "model.snb").read_bytes()
    assert streamnb.to_bytes(streamnb.from_bytes(memoryview(data))) == data
    with pytest.raises(streamnb.ModelFileError, match="cut off"):
        streamnb.from_bytes(data[:-1])
