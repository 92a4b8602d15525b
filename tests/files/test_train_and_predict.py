import csv
import json

import pytest

import streamnb
from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor
from tests.files.samples import pipeline, shop, texts, write_csv, write_shop, write_texts


def taught(kind, rows):
    model = streamnb.create(kind)
    for x, y in rows:
        model.learn_one(x, y)
    return model


def assert_predicts_as(records, model, xs):
    assert len(records) == len(xs)
    for record, x in zip(records, xs, strict=True):
        expected = {str(label): p for label, p in model.predict_proba_one(x).items()}
        assert record["probabilities"] == pytest.approx(expected)
        assert record["prediction"] == model.predict_one(x)


@pytest.mark.parametrize(
    ("file", "kind", "rows"),
    [
        ("texts.csv", "multinomial", texts()),
        ("texts.csv", "bernoulli", texts()),
        ("shop.csv", "mixed", shop()),
        ("shop.csv", "categorical", shop()),
    ],
)
def test_files_and_the_library_agree_both_ways(cli, file, kind, rows):
    model, xs = taught(kind, rows), [x for x, _ in rows]
    assert cli(f"train {file} --model {kind} -o trained --json").json["events"] == 300
    assert_predicts_as(cli(f"predict trained {file}").records, model, xs)
    streamnb.save(model, "saved")
    assert_predicts_as(cli(f"predict saved {file}").records, model, xs)
    trained = streamnb.load("trained")
    assert trained.predict_proba_one(xs[0]) == pytest.approx(model.predict_proba_one(xs[0]))


@pytest.mark.parametrize("name", ["trained", "saved"])
def test_columns_keep_the_types_that_the_model_learned(cli, tmp_path, name):
    model = taught("mixed", shop())
    cli("train shop.csv -o trained")
    streamnb.save(model, "saved")
    # By itself, this file's areas would pass for numbers.
    (tmp_path / "new.csv").write_text("Member;AREA;extra;Age;Amount\nTRUE;94110;x;30;12,5\n")
    x = {"member": True, "area": "94110", "age": 30, "amount": 12.5}
    assert_predicts_as(cli(f"predict {name} new.csv").records, model, [x])


def test_a_missing_column_must_be_waived(cli, tmp_path):
    cli("train shop.csv -o model")
    (tmp_path / "new.csv").write_text("amount,age,member\n12.5,30,true\n")
    assert "lacks the columns area" in cli("predict model new.csv").err
    x = {"member": True, "age": 30, "amount": 12.5}
    records = cli("predict model new.csv --ignore area").records
    assert_predicts_as(records, taught("mixed", shop()), [x])


def test_a_table_with_prose_in_it(cli, tmp_path):
    rows = [({"size": n % 7, "note": text}, topic) for n, (text, topic) in enumerate(texts())]
    write_shop(tmp_path / "notes.csv", rows)
    cli("train notes.csv -o model")
    model = streamnb.MixedNB({"note": "text"})
    model.learn_many(*map(list, zip(*rows, strict=True)))
    assert_predicts_as(cli("predict model notes.csv").records, model, [x for x, _ in rows])


def test_a_trained_model_goes_on_learning_from_json_with_the_same_classes(cli):
    cli("train shop.csv -o model")
    served = ServedModel.load("model")
    payloads = [json.dumps({"features": shop()[0][0], "label": y}).encode() for y in (1, "1", 0.0)]
    assert not Processor(served).predict_then_learn(Format().decode(payloads)).refusals
    assert (sorted(served.model.classes_), served.model.n_learned) == ([0, 1], 303)


def test_the_text_column_is_remembered(cli, tmp_path):
    write_csv(tmp_path / "own.csv", ["plea", "desk", "by"], [(*row, "x") for row in texts()])
    cli("train own.csv --text-field plea --label-field desk -o model")
    write_csv(tmp_path / "new.csv", ["by", "Plea"], [("x", "refund")])
    assert cli("predict model new.csv").records[0]["prediction"] == "billing"


def test_every_row_has_a_record_in_its_place(cli, tmp_path):
    cli("train texts.csv -o model")
    (tmp_path / "new.jsonl").write_text('{"id": 7, "text": "parcel"}\noops\n{"text": "login"}\n')
    records = cli("predict model new.jsonl --explain 1").records
    assert [each["prediction"] for each in records] == ["delivery", None, "account"]
    assert [each["source"]["line"] for each in records] == [1, 2, 3]
    assert (records[0]["id"], records[0]["reasons"][0]["feature"]) == (7, "parcel")
    rows = list(csv.DictReader(cli("predict model new.jsonl --to csv").out.splitlines()))
    assert [(row["prediction"], bool(row["error"])) for row in rows] == [
        ("delivery", False),
        ("", True),
        ("account", False),
    ]
    assert float(rows[0]["p_delivery"]) == records[0]["probabilities"]["delivery"]


def test_no_cell_becomes_a_formula(cli, tmp_path):
    write_texts(tmp_path / "odd.csv", [("up", "=1+1"), ("down", "-1")] * 2)
    cli("train odd.csv -o model")
    write_csv(tmp_path / "@new.csv", ["id", "text"], [("+SUM(A1)", "up"), ("-5", "down")])
    assert cli("predict model @new.csv -o out.csv").status == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [(row["id"], row["prediction"], row["file"]) for row in rows] == [
        ("'+SUM(A1)", "'=1+1", "'@new.csv"),
        ("-5", "-1", "'@new.csv"),
    ]


def test_a_failure_leaves_the_old_output(cli, tmp_path):
    cli("train texts.csv -o model")
    (tmp_path / "bad.csv").write_text("text,label\nhi,a\nho,b\nshort\n")
    (tmp_path / "old").write_text("old")
    before = sorted(tmp_path.iterdir())
    for command in ("train", "predict model"):
        assert cli(f"{command} bad.csv --strict -o old").status == 1
    assert (tmp_path / "old").read_text() == "old"
    assert sorted(tmp_path.iterdir()) == before


def test_mail_is_learned_from_folders_and_gets_verdicts(cli, tmp_path):
    for folder, words in [("junk", "win cash prize"), ("good", "team lunch agenda")]:
        (tmp_path / folder).mkdir()
        for number in range(40):
            (tmp_path / folder / f"{number}.eml").write_text(f"Subject: {number}\n\n{words}\n")
    found = cli("train --spam junk --ham good -o model --json").json
    assert (found["model"], found["classes"]) == ("spam", {"spam": 40, "ham": 40})
    assert {each["verdict"] for each in cli("predict model junk").records} == {"spam"}
    assert cli("predict model good/1.eml").records[0]["verdict"] == "ham"


@pytest.mark.slow
def test_a_pipeline_is_evaluated_trained_and_used(cli):
    factory, model = "--model tests.files.samples:pipeline", pipeline()
    for x, y in texts():
        model.learn_one(x, y)
    assert cli(f"evaluate texts.csv {factory} --json --report out.html").json["accuracy"] > 0.8
    cli(f"train texts.csv {factory} -o model")
    assert "--model" in cli("predict model texts.csv").err
    records = cli(f"predict model texts.csv {factory}").records
    assert_predicts_as(records, model, [x for x, _ in texts()])
    assert cli("inspect model --json").json["pipeline"]
    assert "prediction delivery" in cli(f"inspect model {factory} --text parcel").out


def test_inspect(cli):
    cli("train texts.csv --alpha 0.5 -o model")
    model = taught("multinomial", texts())
    model.alpha = 0.5
    found = cli("inspect model --json --top 3 --text", "late parcel").json
    assert (found["learned"], found["features"]) == (300, model.n_features)
    assert found["settings"]["alpha"] == 0.5
    top = [tuple(each.values()) for each in found["classes"]["account"]["top_features"]]
    assert top == model.top_features("account", 3)
    assert found["explanation"]["log_odds"] == pytest.approx(model.explain_one("late parcel").score)
    assert "prediction delivery" in cli("inspect model --text parcel").out


def test_inspect_explains_features_and_names_a_file_that_is_no_model(cli):
    cli("train shop.csv -o model")
    assert "prediction 1" in cli("inspect model --features", '{"amount": 150, "age": 20}').out
    assert "JSON object" in cli("inspect model --features [1]").err
    assert cli("inspect shop.csv").err.startswith("error: shop.csv: ")


def test_a_transform_takes_its_power(cli, tmp_path):
    (tmp_path / "sizes.csv").write_text("size,label\n" + "1.5,a\n4.0,b\n" * 5)
    assert cli("train sizes.csv --model gaussian --transform box-cox --lmbda 0.5 -o m").status == 0
    assert streamnb.load("m").normality()[1].mean == pytest.approx(2)


@pytest.mark.parametrize("model", ["multinomial", "mixed"])
def test_train_saves_nothing_if_rows_are_past_the_class_limit(cli, tmp_path, model):
    write_texts(tmp_path / "many.csv", [("hi there", "abc"[i // 20]) for i in range(41)])
    outcome = cli(f"train many.csv -o many.snb --model {model} --max-classes 2")
    assert (outcome.status, list(tmp_path.glob("*many.snb*"))) == (1, [])
    assert "line 42: the model has 2 classes already; --max-classes" in outcome.err
    assert cli(f"train many.csv -o many.snb --model {model} --max-classes 3").status == 0


def test_train_saves_nothing_if_rows_are_past_the_size_limit(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("streamnb.consumers.serving.limits.MAX_MODEL_BYTES", 500)
    outcome = cli("train texts.csv -o full.snb")
    assert (outcome.status, list(tmp_path.glob("*full.snb*"))) == (1, [])
    assert "--max-features" in outcome.err.splitlines()[-1]


def test_max_weight_decides_which_rows_train_learns(cli, tmp_path):
    rows = [{"text": "hi", "label": "a", "weight": weight} for weight in (1, 1, 5000)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert cli("train rows.jsonl -o model.snb --json").json["events"] == 2
    assert cli("train rows.jsonl -o model.snb --json --max-weight 5000").json["events"] == 3
