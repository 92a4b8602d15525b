"""`train --from`"""

import json
from pathlib import Path

import pytest

import streamnb
from streamnb.consumers.serving.model import ServedModel
from tests.files.samples import shop, texts, write_csv, write_shop, write_texts

RELEASED = Path(__file__).parents[1] / "library/format1"
SPAM = [(x, "spam" if y == "billing" else "ham") for x, y in texts(400)]


def assert_same(one, other, rows):
    one, other = ServedModel.load(one), ServedModel.load(other)
    assert (one.identity, one.extra) == (other.identity, other.extra)
    assert one.settings.values == other.settings.values
    assert_alike(one.model, other.model, rows)


def assert_alike(one, other, rows):
    assert (one.n_learned, one.classes_) == (other.n_learned, other.classes_)
    for x, _ in rows[::10]:
        assert one.predict_proba_one(x) == pytest.approx(other.predict_proba_one(x), abs=1e-12)


@pytest.mark.parametrize(
    ("write", "rows", "options"),
    [
        (write_texts, SPAM, ""),
        (write_texts, texts(400), "--alpha auto --half-life 100 --max-weight 5"),
        (write_shop, shop(400), "--feature-kind age=kernel"),
        (write_shop, shop(400), "--model categorical --columns area,member --categories member"),
    ],
)
@pytest.mark.parametrize("repeated", [False, True])
def test_two_steps_equal_one(cli, tmp_path, write, rows, options, repeated):
    write(tmp_path / "a.csv", rows[:300])
    write(tmp_path / "b.csv", rows[300:])
    cli(f"train a.csv b.csv -o whole {options}")
    cli(f"train a.csv -o parts {options}")
    found = cli(f"train b.csv --from parts -o parts --json {options * repeated}").json
    assert (found["events"], found["learned"]) == (100, 400)
    assert_same("whole", "parts", rows)


def test_the_new_file_is_read_as_the_first_was(cli, tmp_path):
    rows = [(x, "Yes" if y else "No") for x, y in shop()]
    more = [({"amount": 12.5, "age": 30, "area": "94110", "member": True}, "Yes")] * 2
    write_shop(tmp_path / "all.csv", rows + more)
    write_shop(tmp_path / "first.csv", rows)
    # By itself, this file's areas would pass for numbers.
    (tmp_path / "new.csv").write_text(
        "Class;Member;AREA;extra;Age;Amount\nYES ;TRUE;94110;x;30;12,5\nyes;true;94110;y;30;12,5\n"
    )
    cli("train all.csv -o whole")
    cli("train first.csv -o first")
    assert "new to it" not in cli("train new.csv --from first -o parts").err
    assert_same("whole", "parts", rows)


def test_weights_and_field_names_are_remembered(cli, tmp_path):
    rows = [(x, y, 1 + n % 3, "x") for n, (x, y) in enumerate(texts())]
    write_csv(tmp_path / "own.csv", ["plea", "desk", "times", "by"], rows)
    fields = "--text-field plea --label-field desk --weight-field times"
    cli(f"train own.csv own.csv -o whole {fields}")
    cli(f"train own.csv -o parts {fields}")
    cli("train own.csv --from parts -o parts")
    assert_same("whole", "parts", texts())


def test_a_column_that_was_empty_gets_its_type(cli, tmp_path):
    (tmp_path / "a.csv").write_text("size,area,label\n1,,a\n2,,b\n")
    (tmp_path / "b.csv").write_text("size,area,label\n1,94110,a\n2,10115,b\n")
    cli("train a.csv -o first")
    for options, expected in [("", "number"), ("--categories area", "category")]:
        cli(f"train b.csv --from first -o both {options}")
        assert cli("inspect both --json").json["columns"]["area"] == expected


def test_a_new_class_is_named(cli, tmp_path):
    cli("train texts.csv -o model")
    write_texts(tmp_path / "new.csv", [("refund", "Billing"), ("refund", "bills")])
    assert "new to it: bills." in cli("train new.csv --from model -o model").err


def test_a_junk_folder_can_be_added_again_and_again(cli, tmp_path):
    write_texts(tmp_path / "sms.csv", SPAM)
    cli("train sms.csv -o model")
    schema = ServedModel.load("model").extra
    (tmp_path / "Junk").mkdir()
    for number in range(5):
        (tmp_path / f"Junk/{number}.eml").write_text(f"Subject: offer {number}\n\nwin cash\n")
    for _ in range(2):
        assert cli("train --spam Junk --from model -o model --json").json["learned"] == 405
    assert ServedModel.load("model").extra == schema


def test_an_exports_marks_are_kept(cli, tmp_path):
    cli("train texts.csv -o model")
    served, kafka = ServedModel.load("model"), {"marks": {"0": 300}}
    with (tmp_path / "export").open("wb") as file:
        served.write(file, {"kafka": kafka})
    cli("train texts.csv --from export -o model")
    assert ServedModel.load("model").extra["kafka"] == kafka


def test_a_file_of_the_library_keeps_the_types_of_its_values(cli, tmp_path):
    model, more = streamnb.MixedNB(alpha=0.3), [r for r in shop(seed=1) if r[0]["area"] != "01234"]
    model.learn_many(*map(list, zip(*shop(), strict=True)))
    streamnb.save(model, "saved")
    write_shop(tmp_path / "more.csv", more)
    cli("train more.csv --from saved -o model")
    model.learn_many(*map(list, zip(*more, strict=True)))
    assert_alike(streamnb.load("model"), model, shop())


@pytest.mark.parametrize("name", ["spam", "multinomial", "tuned"])
def test_a_file_of_the_first_release(cli, tmp_path, name):
    model = streamnb.load(RELEASED / f"{name}.snb")
    write_texts(tmp_path / "more.csv", SPAM)
    cli("train more.csv -o model --from", RELEASED / f"{name}.snb")
    for x, y in SPAM:
        model.learn_one(x, y)
    assert_alike(streamnb.load("model"), model, SPAM)


@pytest.mark.slow
def test_a_pipeline_needs_its_factory(cli):
    factory = "--model tests.files.samples:pipeline"
    cli(f"train texts.csv texts.csv {factory} -o whole")
    cli(f"train texts.csv {factory} -o parts")
    assert "name its factory with --model" in cli("train texts.csv --from parts -o parts").err
    cli(f"train texts.csv --from parts -o parts {factory}")
    whole, parts = (cli(f"predict {m} texts.csv {factory}").records for m in ("whole", "parts"))
    assert whole == parts


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model gaussian", "is mixed, not gaussian"),
        ("--half-life 10", "half_life=None, not 10"),
        ("--feature-kind age=kernel", "not built with age=kernel"),
        ("--columns age", "feature columns amount, age, area, member"),
        ("--numbers area", "area is category, not number"),
        ("--spam-threshold 0.9", "has no spam_threshold"),
        ("--strict --classes 0", "not one of --classes"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_the_file(cli, tmp_path, options, cause):
    cli("train shop.csv -o model")
    before = (tmp_path / "model").read_bytes()
    outcome = cli(f"train shop.csv --from model -o model {options}")
    assert (outcome.status, (tmp_path / "model").read_bytes()) == (1, before)
    assert cause in outcome.err


def test_limits_hold_until_others_are_named(cli, tmp_path):
    cli("train texts.csv --max-classes 3 -o model")
    (tmp_path / "new.jsonl").write_text(json.dumps({"text": "hello", "label": "other"}))
    assert "--max-classes" in cli("train new.jsonl --from model -o model").err
    found = cli("train new.jsonl --from model -o model --max-classes 4 --alpha 2 --json").json
    assert (found["learned"], found["settings"]["alpha"]) == (301, 2)


def test_a_workers_environment_does_not_name_the_model(cli, monkeypatch):
    cli("train texts.csv -o model")
    monkeypatch.setenv("STREAMNB_FROM", "model")
    assert cli("train texts.csv -o model --json").json["learned"] == 300
