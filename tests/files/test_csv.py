import csv
import gzip
import io
import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.consumers.errors import UserError
from streamnb.consumers.files.csv.dialect import Dialect
from streamnb.consumers.files.dataset import Dataset
from streamnb.consumers.files.options import Inputs, Purpose
from streamnb.consumers.files.sources import Block
from streamnb.consumers.records.message import Message, Refusal
from tests.corpora import corpus_path, corpus_rows
from tests.files.reading import messages, read, refused_lines
from tests.files.samples import write_csv

CLEAN = (
    "id,city,zip,amount,member,label\n"
    "1,Zürich,01234,1250.5,true,yes\n"
    "2,Pune,94110,-3.25,false,no\n"
    "3,Pune,01234,,true,yes\n"
)
EXPECTED = [
    Message(
        id=number,
        label=label,
        features={"city": city, "zip": code, "amount": amount, "member": member},
    )
    for number, city, code, amount, member, label in [
        ("1", "Zürich", "01234", 1250.5, True, "yes"),
        ("2", "Pune", "94110", -3.25, False, "no"),
        ("3", "Pune", "01234", None, True, "yes"),
    ]
]
SEMICOLONS = CLEAN.replace(",", ";")
RESAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1250", "1\u00a0250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "accounting": CLEAN.replace("1250.5", "$1250.50").replace("-3.25", "($3.25)"),
    "typographic minus": CLEAN.replace("-", "−"),
    "exponents": CLEAN.replace("1250.5", "1.2505E+03"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "nan": CLEAN.replace(",,", ",nan,"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,,,\n"),
    "title": "Members, March\n\n" + CLEAN,
    "padded title": "Members,,,,,\nExported by,admin,,,,\n,,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index column": "," + CLEAN.replace("\n", "\n7,", 3),
    "repeated header": CLEAN.replace("\n3,", "\nid,city,zip,amount,member,label\n3,"),
    "letter case": CLEAN.replace("id", "ID").replace("label", "Label").replace("true", "TRUE"),
    "label case": CLEAN.replace(",,true,yes", ",,true,Yes"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_table_reads_as_the_clean_one(tmp_path, name):
    assert messages(read(tmp_path, RESAVED[name])) == EXPECTED


def test_gzip_is_known_by_its_content_and_a_cut_off_one_is_refused(tmp_path):
    packed = gzip.compress(CLEAN.encode())
    assert messages(read(tmp_path, packed)) == EXPECTED
    with pytest.raises(UserError, match="cut-off"):
        read(tmp_path, packed[:-12])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "mac-roman"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    with pytest.raises(UserError, match="--encoding"):
        read(tmp_path, CLEAN.encode(encoding))
    assert messages(read(tmp_path, CLEAN.encode(encoding), encoding=encoding)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("text,label\n", "no rows"),
        ("a,b,c\n1,2,3\n4,5,6\n", "--label-field; its columns are a, b, c"),
        ("x,x,label\n1,2,a\n", "two columns are named 'x'"),
        ("x;label\n1,234;a\n2,500;b\n", "--decimal"),
        ("x;label\n1.234;a\n2.500;b\n", "--decimal"),
        ("PK\x03\x04 and so on", "as an Excel workbook"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(("mark", "value"), [(",", 1.234), (".", 1234)])
def test_decimal_settles_an_ambiguous_number(tmp_path, mark, value):
    (message,) = messages(read(tmp_path, "x;label\n1,234;a\n", decimal=mark))
    assert message.features == {"x": value}


def test_bad_rows_keep_their_places_and_cost_no_other_row(tmp_path):
    rows = [f"{n}.5,town,a" for n in range(20)]
    rows[1] = '1.5,"two\nlines",a'
    rows[3] = "about 3,town,a"
    rows[5] = "5.5,a"
    rows[7] = "7.5,town,a,more"
    rows[9] = '9.5,"never closed,a'
    rows[11] = "inf,town,a"
    batches = list(read(tmp_path, "x,city,label\n" + "\n".join(rows)))
    assert refused_lines(batches) == [6, 8, 10, 12, 14]
    assert len(messages(batches)) == 20
    assert messages(batches)[1].features["city"] == "two\nlines"


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("children", ["0", "1", "2", "3+"], "category"),
        ("code", ["007", "120", "450"], "category"),
        ("ZIP code", ["10115", "20095"], "category"),
        ("age", ["41", "?", "NA", "7"], "number"),
        ("mass", [f"{n}.5 kg" for n in range(9)], "number"),
        ("note", [f"please call me back about order {n}" for n in range(9)], "text"),
        ("country", ["NA", "DE", "FR"], "category"),
    ],
)
def test_column_types(tmp_path, name, cells, expected):
    content = f"{name},x,label\n" + "".join(f"{cell},1,a\n" for cell in cells)
    assert read(tmp_path, content).schema.types[name] == expected


def test_a_column_that_starts_empty_gets_its_type_later(tmp_path):
    dataset = read(tmp_path, "x,late,label\n" + "1,,a\n" * 60_000 + "1,2.5,b\n")
    assert dataset.schema.types["late"] is None
    assert messages(dataset)[-1].features == {"x": 1, "late": 2.5}
    assert dataset.schema.types["late"] == "number"


def test_a_header_longer_than_a_block(tmp_path):
    header = ",".join(f"the_count_of_word_{n}" for n in range(12_000))
    (message,) = messages(read(tmp_path, f"{header},label\n" + "1," * 12_000 + "a\n"))
    assert len(message.features) == 12_000


def test_cells_of_many_lines_do_not_hide_the_separator(tmp_path):
    text = "one, two\n" * 500
    dataset = read(tmp_path, "text;label\n" + f'"{text}";a\n' * 3)
    assert messages(dataset) == [Message(text, "a")] * 3


def test_ids_are_no_features_and_weight_is_one_unless_named(tmp_path):
    content = "PassengerId,user_id,weight,label\n1,7,80,a\n2,8,60,b\n"
    assert messages(read(tmp_path, content))[0] == Message(None, "a", "1", features={"weight": 80})
    weighted = read(tmp_path, "text,weight,label\nhi,2,a\n", fields={"weight": "WEIGHT"})
    assert messages(weighted) == [Message("hi", "a", weight=2)]


@pytest.mark.parametrize("name", ["PassengerId", "PASSENGERID", "passengerid", "JOBID", "mediaid"])
def test_an_id_is_found_in_any_letter_case(tmp_path, name):
    dataset = read(tmp_path, f"{name},amountpaid,MALICACID,maxbid,label\n1,7,3,5,a\n2,8,4,6,b\n")
    assert dataset.schema.fields["id"] == name
    assert list(dataset.schema.types) == ["amountpaid", "MALICACID", "maxbid"]


@pytest.mark.parametrize("neighbour", ["2", "NA", "$2"])
def test_an_underscore_makes_no_number_whatever_stands_beside_it(tmp_path, neighbour):
    dataset = read(tmp_path, f"x,label\n1_0,a\n{neighbour},b\n", types={"x": "number"})
    assert refused_lines(dataset) == [2]


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ("% Iris\n\n@RELATION iris\n@ATTRIBUTE x NUMERIC\n@DATA\n1,a\n", "ARFF"),
        ("__label__a one, two\n__label__b three, four\n", "fastText"),
        ("one two __label__a\n", "fastText"),
        ("# made by hand\n+1 1:0.5 7:2e-3\n-1 2:1\n", "libsvm"),
        ("2 qid:1 1:0.5 # first\n", "libsvm"),
        ("<html><table><tr><td>1,2", "HTML"),
    ],
)
@pytest.mark.parametrize("purpose", [None, Purpose(needs_labels=False, kind="multinomial")])
def test_another_programs_format_is_named(tmp_path, content, layout, purpose):
    with pytest.raises(UserError, match=layout):
        read(tmp_path, content, "in.txt", purpose)


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize(
    "start", [b"", b"%PDF-1.4\n", b"text,label\n" + b"hello,a\n" * 40_000], ids=len
)
def test_binary_data_is_never_text(tmp_path, start, encoding):
    content = start + bytes(byte & 127 for byte in random.Random(0).randbytes(300_000))
    with pytest.raises(UserError, match=r"binary data|PDF"):
        messages(read(tmp_path, content, encoding=encoding))


@pytest.mark.parametrize("name", ["Kind of loan", "it's $HOME; `x`", "-y", "two\nlines"])
def test_the_likely_label_is_offered_as_a_command_that_works(cli, tmp_path, name):
    rows = [(n / 7, n % 3, "ab"[n % 2]) for n in range(30)]
    write_csv(tmp_path / "my loans.csv", ["amount", "rooms", name], rows)
    offer = cli("evaluate --json --", "my loans.csv").err.splitlines()[-1]
    echo = offer.replace("Perhaps: streamnb", "printf '%s\\n'")
    words = subprocess.check_output(echo, shell=True, text=True).splitlines()
    assert list(cli("", *words).json["classes"]) == ["a", "b"]


def test_a_category_named_like_a_text_stays_a_feature(tmp_path):
    dataset = read(tmp_path, "body,doors,price,class\n" + "sedan,4,1.5,a\ncoupe,2,2.5,b\n" * 3)
    assert dataset.schema.types == {"body": "category", "doors": "number", "price": "number"}


def test_labels_have_the_types_that_json_would_give_them(tmp_path):
    dataset = read(tmp_path, "text,label\na,1\nb,1.0\nc,TRUE\nd,01\ne,\n")
    assert [repr(each.label) for each in messages(dataset)] == ["1", "1", "True", "'01'", "None"]


def test_listed_classes_may_differ_in_case_alone(tmp_path):
    dataset = read(tmp_path, "text,label\nx,Aa\ny,aa\n", purpose=Purpose(classes=["Aa", "aa"]))
    assert [each.label for each in messages(dataset)] == ["Aa", "aa"]


@pytest.mark.parametrize(
    "content",
    [
        "spam\twin, now\nham\tlunch\n",
        "win, now\tspam\nlunch\tham\n",
        'spam,"win, now"\nham,lunch\n',
        'v1,v2,,\nspam,win," now",\nham,lunch,,\n',
        'Category,Message\nspam,"win, now"\nham,lunch\n',
        'text,spam\n"win, now",spam\nlunch,ham\n',
    ],
)
def test_texts_and_labels_are_found(tmp_path, content):
    dataset = read(tmp_path, content)
    assert messages(dataset) == [Message("win, now", "spam"), Message("lunch", "ham")]
    assert dataset.suggested_kind[0] == "spam"


def test_stray_quotes_in_a_tsv_never_glue_rows_together(tmp_path):
    dataset = read(tmp_path, 'ham\t"open\nspam\tclose"\nham\tplain\n', name="in.tsv")
    assert [each.text for each in messages(dataset)] == ['"open', 'close"', "plain"]


def test_a_plain_list_of_messages_keeps_its_commas(tmp_path):
    purpose = Purpose(needs_labels=False, kind="spam")
    dataset = read(tmp_path, "Hello, you\nWin, now\n", name="in.txt", purpose=purpose)
    assert messages(dataset) == [Message("Hello, you"), Message("Win, now")]


def test_files_may_differ_in_format_and_column_order(tmp_path):
    (tmp_path / "a.csv").write_text("x,zip,label\n1.5,01234,a\n")
    (tmp_path / "b.csv").write_text("LABEL;ZIP;X\nb;94110;2,5\n")
    (tmp_path / "README.md").write_text("Not data.")
    assert messages(Dataset(Inputs([tmp_path]))) == [
        Message(label="a", features={"x": 1.5, "zip": "01234"}),
        Message(label="b", features={"x": 2.5, "zip": "94110"}),
    ]


@given(
    st.lists(st.lists(st.text('ab,;"\n ', max_size=6), min_size=2, max_size=2), max_size=12),
    st.integers(1, 5),
)
def test_quoted_rows_survive_any_cut_into_blocks(rows, size):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(rows)
    lines = text.getvalue().split("\n")[:-1]
    blocks = (Block(at + 1, lines[at : at + size]) for at in range(0, len(lines), size))
    records = list(Dialect(",").records(blocks))
    assert [row for each in records for row in each.cells] == rows
    starts = [1 + i + sum("".join(row).count("\n") for row in rows[:i]) for i in range(len(rows))]
    assert [line for each in records for line in each.lines] == starts


@given(st.text('ab1,.;\t"\n{}: ', max_size=60))
def test_any_text_is_read_or_refused_with_a_message(tmp_path_factory, content):
    for header in ("", "text,label\n", "x;y;label\n"):
        try:
            found = messages(read(tmp_path_factory.getbasetemp(), header + content))
        except UserError as error:
            assert "in.csv" in str(error)
        else:
            assert found
            assert all(isinstance(each, Message | Refusal) for each in found)


def test_the_published_sms_file_is_read_to_the_letter():
    found = messages(Dataset(Inputs([corpus_path("sms.tsv")])))
    expected = [(row["text"], row["label"]) for row in corpus_rows("sms")]
    assert [(each.text, each.label) for each in found] == expected


def test_the_kaggle_sms_file_keeps_what_overflowed():
    path = corpus_path("sms-kaggle.csv")
    with pytest.raises(UserError, match="--encoding"):
        Dataset(Inputs([path]))
    found = messages(Dataset(Inputs([path], encoding="latin-1")))
    assert len(found) == 5572
    assert sum(each.label == "spam" for each in found) == 747
    assert any("Wen u miss someone" in each.text and "gdeve" in each.text for each in found)


def test_the_youtube_folder():
    dataset = Dataset(Inputs([corpus_path("youtube")]))
    assert dataset.schema.fields == {"label": "CLASS", "id": "COMMENT_ID", "text": "CONTENT"}
    labels = [each.label for each in messages(dataset)]
    assert (len(labels), sum(labels)) == (1956, 1005)
