"""One table as CSV, JSON, Parquet and Excel."""

import datetime
import decimal
import gzip
import json
import sys
import uuid
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from streamnb.consumers.errors import UserError
from streamnb.consumers.files import excel
from streamnb.consumers.files.dataset import Dataset
from streamnb.consumers.files.options import Inputs
from streamnb.consumers.records.message import Message
from tests.files.reading import messages, read, refused_lines
from tests.files.samples import shop, texts


def orders():
    rows = [
        {
            "order_id": 10**12 + n,
            **x,
            "day": datetime.datetime(2026, 1, 1 + n % 3 + y),
            "slot": datetime.datetime(2026, 1, 1, 12 * (n % 2), 30 * y),
            "note": texts(60)[n][0],
            "label": y,
        }
        for n, (x, y) in enumerate(shop(60))
    ]
    for n, name in enumerate(["amount", "age", "area", "member", "day", "note"]):
        rows[3 * n][name] = None
    return rows


def workbook(path, sheets, merged=(), hidden=()):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for cells in merged:
                sheet.merge_range(cells, "")
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if title in hidden:
                sheet.hide()
    return path


def grid(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def untidy(rows):
    header, *body = ([None, *row] for row in grid(rows))
    return [[None, "Orders"], [], header, *body[:5], [], header, *body[5:]]


def narrow(frame):
    return frame.astype({"amount": "float32", "area": "category"}).sample(frac=1).sort_index()


WRITERS = {
    "a.jsonl": lambda p, f, _: f.to_json(p, orient="records", lines=True, date_format="iso"),
    "a.json": lambda p, f, _: f.to_json(p, orient="records", date_format="iso"),
    "nan.json": lambda p, f, _: p.write_text(
        json.dumps(f.astype({"day": str}).to_dict("records"), indent=2, default=str)
    ),
    "objects": lambda p, _, rows: p.write_text(
        "\n".join(json.dumps(row, indent=2, default=str) for row in rows)
    ),
    "a.parquet": lambda p, f, _: f.to_parquet(p, row_group_size=7),
    "narrow.parquet": lambda p, f, _: narrow(f).to_parquet(p, index=True),
    "a.parquet.gz": lambda p, f, _: p.write_bytes(gzip.compress(f.to_parquet())),
    "a.xlsx": lambda p, _, rows: workbook(p, {"Orders": grid(rows)}),
    "untidy.xlsx": lambda p, _, rows: workbook(
        p, {"Read me": [["Exported on Monday"]], "Orders": untidy(rows), "Empty": []}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_model_that_csv_gives(cli, tmp_path, name):
    def answers(model, data):
        records = cli(f"predict {model} {data}").records
        return [(str(each["id"]), each["prediction"], each["probabilities"]) for each in records]

    rows = orders()
    frame = pd.DataFrame(rows)
    frame.to_csv("a.csv", index=False)
    WRITERS[name](tmp_path / name, frame, rows)
    expected = cli("train a.csv -o csv.model --json").json
    assert cli(f"train {name} -o other.model --json").json == expected | {"output": "other.model"}
    assert answers("other.model", "a.csv") == answers("csv.model", "a.csv")
    assert answers("csv.model", name) == answers("csv.model", "a.csv")


def test_several_sheets_with_tables_have_to_be_named(tmp_path):
    sheets = {"May": [["text", "label"], ["a", 1]], "June": [["Label", "Text"], [2, "b"], [3, "c"]]}
    path = workbook(tmp_path / "in.xlsx", sheets)
    with pytest.raises(UserError, match="May, June: name one with --sheet"):
        Dataset(Inputs([path]))
    with pytest.raises(UserError, match="no sheet 'July'"):
        Dataset(Inputs([path], sheets=["July"]))
    found = messages(Dataset(Inputs([path], sheets=["june", "May"])))
    assert found == [Message("b", 2), Message("c", 3), Message("a", 1)]
    dataset = Dataset(Inputs([workbook(path, sheets, hidden=["June"])]))
    assert messages(dataset) == [Message("a", 1)]
    assert "without the sheets June" in dataset.description[0]


def test_merged_cells(tmp_path):
    rows = [
        ["Loans"],
        ["label", "Customer", None, "city"],
        [None, "age", "rooms"],
        ["good", 30, 1, "Pune"],
        [None, 40, 2],
        ["bad", 50, 3, "Oslo"],
    ]
    merged = ["A1:D1", "A2:A3", "B2:C2", "D2:D3", "A4:A5", "D4:D5"]
    (batch,) = Dataset(Inputs([workbook(tmp_path / "in.xlsx", {"Loans": rows}, merged)]))
    assert list(batch.lines) == [4, 5, 6]
    assert batch.messages == [
        Message(label=label, features={"age": age, "rooms": age / 10 - 2, "city": city})
        for label, age, city in [("good", 30, "Pune"), ("good", 40, "Pune"), ("bad", 50, "Oslo")]
    ]


def test_stored_numbers_have_no_decimal_mark(tmp_path):
    rows = [["x", "label"], [1.234, "a"], [2.5, "a"], ["1,5", "b"], ["1,234", "b"]]
    found = messages(Dataset(Inputs([workbook(tmp_path / "in.xlsx", {"One": rows})])))
    assert [each.features["x"] for each in found] == [1.234, 2.5, 1.5, 1.234]


def test_a_formula_is_its_result(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 1, ["label", "a", "a", "b"])
        sheet.write(0, 0, "x")
        for row, result in enumerate([2.5, "#DIV/0!", "#N/A"], 1):
            sheet.write_formula(row, 0, "=C1/D1", None, result)
    batches = list(Dataset(Inputs([tmp_path / "in.xlsx"], types={"x": "number"})))
    assert refused_lines(batches) == [3]
    assert [each.features for each in messages(batches)[::2]] == [{"x": 2.5}, {"x": None}]


def test_what_is_no_workbook_or_too_large_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.writestr("in.csv", "text,label\na,b\n")
    with pytest.raises(UserError, match="no Excel workbook"):
        Dataset(Inputs([tmp_path / "in.zip"]))
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a"), sheet.write(1_000_000, 16_000, "b")
    with pytest.raises(UserError, match="Cell limit"):
        Dataset(Inputs([tmp_path / "far.xlsx"]))
    monkeypatch.setattr(excel, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="unpacks to over"):
        Dataset(Inputs([tmp_path / "far.xlsx"]))


def parquet(path, **columns):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def test_parquets_types_and_what_is_left_out(tmp_path):
    path = parquet(
        tmp_path / "in",
        id=pa.array([uuid.UUID(int=7).bytes], pa.uuid()),
        price=[decimal.Decimal("1.250")],
        day=[datetime.date(2026, 1, 2)],
        city=["Zürich".encode()],
        photo=[b"\x89PNG\0\0\0"],
        tags=[["a"]],
        label=[True],
    )
    dataset = Dataset(Inputs([path]))
    features = {"price": 1.25, "day": "2026-01-02", "city": "Zürich"}
    assert messages(dataset) == [Message(None, True, str(uuid.UUID(int=7)), features=features)]
    assert "binary data in photo, tags" in dataset.description[0]


def test_parquet_may_hold_messages_as_a_topic_does(tmp_path):
    path = parquet(tmp_path / "in", features=[{"age": 41, "city": "Pune"}], label=["a"])
    expected = Message(label="a", features={"age": 41, "city": "Pune"})
    assert messages(Dataset(Inputs([path]))) == [expected]
    parquet(path, email=[b"Subject: caf\xe9\n\nhi"], label=["ham"])
    assert messages(Dataset(Inputs([path])))[0].email == "Subject: caf\xe9\n\nhi"


def test_sparks_folder_keeps_its_partition_column(tmp_path):
    parquet(tmp_path / "label=a%2Fb" / "part-0.parquet", text=pa.array([], "string"))
    parquet(tmp_path / "label=a%2Fb" / "part-1.snappy.parquet", text=["one"])
    parquet(tmp_path / "label=c" / "part-0.parquet", text=["two"])
    (tmp_path / "_SUCCESS").touch()
    assert messages(Dataset(Inputs([tmp_path]))) == [Message("one", "a/b"), Message("two", "c")]
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(UserError, match="Delta"):
        Dataset(Inputs([tmp_path]))


def test_long_parquet_rows_come_in_small_batches(tmp_path):
    path = parquet(tmp_path / "in", text=["word " * 100_000] * 40, label=["a"] * 40)
    assert [len(batch.messages) for batch in Dataset(Inputs([path]))] == [16, 16, 8]


def test_parquet_that_is_cut_off_or_lacks_its_extra(tmp_path, monkeypatch):
    content = parquet(tmp_path / "in", text=["one"], label=["a"]).read_bytes()
    with pytest.raises(UserError, match="cannot be read as Parquet"):
        read(tmp_path, content[:-20])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UserError, match=r"streamnb\[parquet\]"):
        read(tmp_path, content)
