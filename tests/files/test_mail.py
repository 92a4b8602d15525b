import gzip
import mailbox

import pytest

from streamnb.consumers.errors import UserError
from streamnb.consumers.files import mail
from streamnb.consumers.files.dataset import Dataset
from streamnb.consumers.files.options import Inputs, Purpose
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
