import bz2
import gzip
import lzma
import mailbox
import random
from email.message import EmailMessage

import lz4.frame
import pytest
import zstandard

import streamnb
from streamnb.consumers.errors import UserError
from streamnb.consumers.files import mail
from streamnb.consumers.files.dataset import Dataset
from streamnb.consumers.files.options import Inputs, Purpose
from streamnb.consumers.records.message import Message
from tests.files.reading import messages

UNLABELLED = Purpose(needs_labels=False)


def letters(count):
    body = "From here on: caf\xe9\n\nFrom me\nPS: {n}\n"
    return [f"Subject: {n}\n\n{body.format(n=n)}".encode("latin-1") for n in range(count)]


def fill(box, contents):
    for content in contents:
        box.add(content)
    box.close()


@pytest.mark.parametrize("block", [7, 64, 1 << 18])
def test_an_mbox_gives_back_what_was_put_in(tmp_path, monkeypatch, block):
    monkeypatch.setattr(mail, "BLOCK_CHARS", block)
    fill(mailbox.mbox(tmp_path / "inbox"), letters(5))
    (tmp_path / "inbox.gz").write_bytes(gzip.compress((tmp_path / "inbox").read_bytes()))
    for name in ("inbox", "inbox.gz"):
        (batch,) = Dataset(Inputs([tmp_path / name]), UNLABELLED)
        assert [each.email for each in batch.messages] == letters(5)
        assert list(batch.lines) == [1, 9, 17, 25, 33]


def test_spam_and_ham_are_spread_evenly(tmp_path):
    fill(mailbox.mbox(tmp_path / "junk.mbox"), letters(10))
    fill(mailbox.Maildir(tmp_path / "good"), letters(30))
    (tmp_path / "good" / "tmp" / "half-written").write_text("Subject: x")
    (tmp_path / "good" / "dovecot.index").write_text("x")
    dataset = Dataset(Inputs(spam=[tmp_path / "junk.mbox"], ham=[tmp_path / "good"]))
    labels = [each.label for each in messages(dataset)]
    assert [labels[at : at + 4].count("spam") for at in range(0, len(labels), 4)] == [1] * 10
    assert dataset.position == dataset.size == 40


def test_subfolders_are_classes(tmp_path):
    for name in ("sport/1", "sport/2", "news/1", "news/.DS_Store"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("some words")
    labels = [each.label for each in messages(Dataset(Inputs([tmp_path])))]
    assert labels == ["sport", "news", "sport"]
    (tmp_path / "news" / "more.csv").write_text("text,label")
    with pytest.raises(UserError, match="is a table"):
        Dataset(Inputs([tmp_path]))


def test_mail_without_labels_and_an_empty_folder_are_named(tmp_path):
    fill(mailbox.mbox(tmp_path / "inbox"), letters(1))
    with pytest.raises(UserError, match="--spam or --ham"):
        Dataset(Inputs([tmp_path / "inbox"]))
    (tmp_path / "none").mkdir()
    with pytest.raises(UserError, match="none has no messages"):
        Dataset(Inputs(spam=[tmp_path / "none"], ham=[tmp_path / "inbox"]))


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize(
    "text",
    [
        "футбол équipe",
        "URGENT: claim your prize",
        "Note: one\nAlso: two\n\nthree",
        "X-ray: broken arm\n\nsee me",
        "From here on\nwe walk",
        "https://example.org/win",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_in_a_folder_is_no_mail(tmp_path, text, encoding):
    for name in ("new/1.txt", "used/1"):
        put(tmp_path / name, text.encode(encoding))
    options = {"encoding": encoding.removesuffix("-sig")}
    found = messages(Dataset(Inputs([tmp_path], **options)))
    assert found == [Message(text, "new"), Message(text, "used")]
    assert messages(Dataset(Inputs(spam=[tmp_path / "new"], **options))) == [Message(text, "spam")]


@pytest.mark.parametrize("kind", ["multinomial", "mixed"])
def test_every_model_reads_mail_decoded(cli, tmp_path, kind):
    for label, word in {"sport": "футбол", "food": "crème"}.items():
        letter = EmailMessage()
        letter["Subject"] = "équipe"
        letter.set_content(word, cte="base64")
        put(tmp_path / "mail" / label / "1", bytes(letter))
    cli(f"train mail --model {kind} -o model")
    model = streamnb.load("model")
    for label, word in {"sport": "футбол", "food": "crème"}.items():
        x = {"text": word} if kind == "mixed" else word
        assert model.predict_proba_one(x)[label] > 0.6


@pytest.mark.parametrize("packer", [gzip, bz2, lzma, lz4.frame, zstandard])
def test_a_compressed_maildir_reads_as_the_plain_one(tmp_path, packer):
    for number, letter in enumerate(letters(3)):
        put(tmp_path / "cur" / f"{number}.host:2,S", packer.compress(letter))
    assert [each.email for each in messages(Dataset(Inputs(ham=[tmp_path])))] == letters(3)
    put(tmp_path / "cur" / "cut", packer.compress(letters(1)[0])[:-5])
    with pytest.raises(UserError, match="cut is a cut-off"):
        Dataset(Inputs(ham=[tmp_path]))


@pytest.mark.parametrize("folder", ["cur", "texts"])
@pytest.mark.parametrize("start", [b"", b"%PDF-1.7", b"Dovecot-LZ4", b"PK\x03\x04", b"\x89PNG"])
def test_a_binary_file_among_messages_is_a_bad_row(tmp_path, folder, start):
    put(tmp_path / folder / "1", start + random.Random(0).randbytes(500))
    put(tmp_path / folder / "2", letters(1)[0])
    bad, good = messages(Dataset(Inputs(ham=[tmp_path], encoding="latin-1")))
    assert (bad.reason, good.email) == ("undecodable", letters(1)[0])


def test_a_maildirs_folders_are_read_only_when_named(tmp_path):
    for name in ("", ".Archive", ".Junk", "Sent"):
        fill(mailbox.Maildir(tmp_path / "Maildir" / name), [f"Subject: {name}\n\n".encode()])
    dataset = Dataset(Inputs(ham=[tmp_path / "Maildir"], spam=[tmp_path / "Maildir" / ".Junk"]))
    assert dataset.description[1].endswith("not read unless named themselves: .Archive, Sent")
    found = {each.email: each.label for each in messages(dataset)}
    assert found == {b"Subject: \n\n": "ham", b"Subject: .Junk\n\n": "spam"}


def test_junk_beside_the_inbox_is_no_ham(tmp_path):
    for name in ("INBOX", "Junk", "[Gmail].Spam", "Trash"):
        fill(mailbox.Maildir(tmp_path / name), [f"Subject: {name}\n\n".encode()])
    dataset = Dataset(Inputs(ham=[tmp_path]))
    assert [each.email for each in messages(dataset)] == [b"Subject: INBOX\n\n"]
    assert dataset.description[0].endswith("Junk, Trash, [Gmail].Spam")


@pytest.mark.parametrize("bare", [b"\nno header\n", b"not even a blank line\n"])
def test_a_message_without_headers_stays_apart_in_an_mbox(tmp_path, bare):
    contents = [bare, *letters(1), bare, *letters(1)]
    fill(mailbox.mbox(tmp_path / "inbox"), contents)
    found = messages(Dataset(Inputs([tmp_path / "inbox"]), UNLABELLED))
    assert [each.email for each in found] == contents
