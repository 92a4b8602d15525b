"""Live settings, and what a snapshot keeps."""

import itertools

import pytest

import streamnb
from streamnb import AutoTune, MultinomialNB
from streamnb.consumers.errors import UserError
from streamnb.consumers.records.message import Message
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor
from streamnb.consumers.serving.spec import ModelSpec
from tests.serving.helpers import processor, records, restarted, stored

TEXTS = [("win cash now", "spam"), ("team lunch now", "ham"), ("cash prize", "spam")] * 20
MESSAGES = [Message(text, label) for text, label in TEXTS]


@pytest.mark.parametrize("value", [b"0.25", b" 0.25\n", b'"0.25"', b"2.5e-1", b".25"])
def test_a_setting_changed_late_equals_one_set_from_the_start(value):
    late, early = processor(), processor(settings={"alpha": 0.25})
    for each in late, early:
        each.learn(MESSAGES)
    assert late.served.settings.apply({"alpha": value})
    assert records(late.predict(MESSAGES)) == records(early.predict(MESSAGES))


@pytest.mark.parametrize("value", [None, b"", b"-1", b"nan", b"inf", b"true", b"\xff", b"1e999"])
def test_a_tombstone_or_an_invalid_value_means_the_initial_value(value):
    served = processor(settings={"alpha": "0.3"}).served
    served.settings.apply({"alpha": b"7"})
    served.settings.apply({"alpha": value, "min_count": b"2"})
    assert (served.model.alpha, served.model.min_count) == (0.3, 2)
    assert ("alpha" in served.settings.problems) == (value is not None)


def test_a_key_that_the_model_lacks_is_reported():
    settings = processor().served.settings
    assert not settings.apply({"spam_threshold": b"0.9", "colour": b"red"})
    assert settings.problems.keys() == {"spam_threshold", "colour"}


def test_the_order_in_which_keys_arrive_does_not_matter():
    changes = [("alpha", b"9"), ("min_count", b"auto"), ("spam_threshold", b"0.6")]
    changes += [("ham_threshold", b"0.7"), ("prior", b"uniform")]
    outcomes = []
    for order in itertools.permutations(changes):
        settings = processor("spam").served.settings
        for count in range(len(order) + 1):
            settings.apply(dict(order[:count]))
        outcomes.append((settings.values, settings.current, settings.problems))
    assert all(outcome == outcomes[0] for outcome in outcomes)
    assert outcomes[0][2].keys() == {"ham_threshold"}


def test_auto_tunes_like_the_library_and_a_number_pins_again():
    serving, expected = processor(), AutoTune(MultinomialNB(), min_counts=[0])
    serving.served.settings.apply({"alpha": b"auto"})
    serving.predict_then_learn(MESSAGES)
    expected.learn_many(*map(list, zip(*TEXTS, strict=True)))
    assert serving.served.model.alpha == expected.alpha != 1
    serving.served.settings.apply({"alpha": b"2"})
    serving.predict_then_learn(MESSAGES)
    assert serving.served.model.alpha == 2


def test_a_restart_keeps_the_tuner_the_metrics_and_the_initial_values():
    first = processor(settings={"min_count": 2})
    overrides = {"alpha": b"auto", "min_count": b"1"}
    first.served.settings.apply(overrides)
    first.predict_then_learn(MESSAGES[:40])
    other_flags = ModelSpec("multinomial", settings={"min_count": 9})
    second = Processor(ServedModel.restore(stored(first.served), other_flags))
    assert not second.served.settings.apply(overrides)
    assert records(second.predict_then_learn(MESSAGES)) == records(
        first.predict_then_learn(MESSAGES)
    )
    assert second.served.settings.learner.losses == first.served.settings.learner.losses
    assert second.served.metrics.state() == first.served.metrics.state()
    second.served.settings.apply({})
    assert second.served.settings.current == {"alpha": 1, "min_count": 2, "prior": "learned"}


def test_a_flag_on_a_stored_model_leaves_its_other_live_settings():
    served = processor().served
    served.settings.apply({"min_count": b"3"})
    again = restarted(served)
    again.settings.seed({"alpha": "2"})
    assert (again.model.alpha, again.model.min_count) == (2, 3)


def test_a_bad_flag_is_refused_by_name():
    with pytest.raises(UserError, match="--min-count: min_count must be a number"):
        processor(settings={"min_count": "few"})


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        (ModelSpec("bernoulli"), "is multinomial, not bernoulli"),
        (ModelSpec(params={"half_life": 10}), "has half_life=None, not 10"),
        (ModelSpec(lambda: MultinomialNB(unseen="smooth")), "has unseen=ignore, not smooth"),
    ],
)
def test_a_stored_model_is_not_taken_for_another(spec, complaint):
    with pytest.raises(UserError, match=complaint):
        ServedModel.restore(stored(processor().served), spec)


@pytest.mark.parametrize("kind", streamnb.KINDS)
def test_what_was_not_asked_for_comes_from_the_stored_model(kind):
    served = ServedModel.build(ModelSpec(kind, {"half_life": 50}))
    assert restarted(served).identity == restarted(served, kind).identity == served.identity


@pytest.mark.parametrize("alpha", ["0.5", "auto"])
def test_a_file_edited_in_python_keeps_its_marks_and_takes_the_new_settings(tmp_path, alpha):
    serving, path = processor(settings={"alpha": alpha, "min_count": "2"}), tmp_path / "model"
    serving.learn(MESSAGES)
    with path.open("wb") as file:
        serving.served.write(file, {"marks": {"0": 3500}})
    model = streamnb.load(path)
    model.unlearn_one(MESSAGES[0].text, MESSAGES[0].label)
    model.alpha, model.prior = 7, "uniform"
    streamnb.save(model, path)
    served = ServedModel.load(path, ModelSpec())
    assert (served.extra, served.model.n_learned) == ({"marks": {"0": 3500}}, len(MESSAGES) - 1)
    served.settings.apply({})
    expected = {"alpha": 7, "min_count": 2, "prior": "uniform"}
    assert served.settings.current == served.settings.values == expected


def test_a_tuner_added_in_python_goes_on_tuning(tmp_path):
    with (tmp_path / "model").open("wb") as file:
        processor().served.write(file)
    streamnb.save(streamnb.AutoTune(streamnb.load(tmp_path / "model")), tmp_path / "model")
    assert ServedModel.load(tmp_path / "model").settings.values["alpha"] == "auto"


def test_model_files_pass_between_the_library_and_the_worker(tmp_path):
    model = MultinomialNB(alpha=0.5)
    model.learn_one("win cash", "spam")
    streamnb.save(model, tmp_path / "model")
    served = ServedModel.load(tmp_path / "model", ModelSpec(settings={"min_count": "2"}))
    Processor(served).learn(MESSAGES)
    with (tmp_path / "model").open("wb") as file:
        served.write(file)
    loaded = streamnb.load(tmp_path / "model")
    assert (loaded.alpha, loaded.min_count, loaded.n_learned) == (0.5, 2, 1 + len(MESSAGES))
