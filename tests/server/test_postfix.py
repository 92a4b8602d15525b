"""The guide to Postfix, followed with the real programs."""

import contextlib
import email
import os
import re
import shlex
import tempfile
from pathlib import Path

import pytest

import streamnb
from tests.server.mail import HAM, LESSON, SPAM, ask, letter, require
from tests.server.mail_system import GUIDE, PROGRAMS, MailSystem, commands

pytestmark = pytest.mark.slow

# With a Received header, as from a sender's server. The filter reads the earliest.
ROUTE = b"Received: from desk by client.example.org\nMessage-ID: <1@example.org>\n"


@pytest.fixture
def server(cli, serve, tmp_path):
    require(*PROGRAMS)
    if os.geteuid():
        pytest.skip("Postfix can only be started by root")
    for number, (mail, label) in enumerate(LESSON):
        folder = tmp_path / "Maildir" / (".Junk" if label == "spam" else "")
        for name in ("cur", "new", "tmp"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "cur" / str(number)).write_bytes(ROUTE + mail)
    train, start = (
        shlex.split(line.replace("~/", "").replace("7830", "0")) for line in commands("streamnb ")
    )
    assert cli(*train[1:]).status == 0
    return serve(*start[2:])


@pytest.fixture
def system(server):
    # Postfix and Dovecot give up root, and then could not enter pytest's folders.
    with tempfile.TemporaryDirectory() as root, contextlib.ExitStack() as stack:
        yield MailSystem(stack, Path(root), server.spamd_port)


def test_mail_is_marked_filed_and_learned_from_moves(server, system):
    library = streamnb.load("mail.model")
    assert library.class_counts == {y: [y for _, y in LESSON].count(y) for y in ("ham", "spam")}
    forged = b"X-Spam-Flag: YES\nX-Spam-Flag: YES\nx-spam-score: 99\n"
    system.deliver(ROUTE + b"X-Spam-Status: No\n" + SPAM + b"prize\n" * 100_000)
    system.deliver(ROUTE + forged + HAM)
    (spam,), (ham,) = (map(email.message_from_bytes, system.mails(f)) for f in ("Junk", "INBOX"))
    shown = re.findall(r"^X-Spam-[\w-]+", GUIDE, re.M)
    assert [name for name in spam if name.startswith("X-Spam")] == shown
    added = [name for name in ham if name.lower().startswith("x-spam")]
    assert added == ["X-Spam-Status", "X-Spam-Checker-Version"]  # the milter drops an empty level
    assert spam["X-Spam-Status"].startswith("Yes, score=")
    assert ham["X-Spam-Checker-Version"] == f"streamnb {streamnb.__version__}"
    probability = float(ham["X-Spam-Status"].partition("probability=")[2])
    assert probability == pytest.approx(library.predict_proba_one(ROUTE + HAM)["spam"], rel=1e-9)

    # The library learns the mail as it was sent, so our headers must have taught nothing.
    offer = ROUTE + letter("Team meeting at the gym: membership is now half price")
    system.deliver(offer)
    for source, target, label in [
        ("INBOX", "Junk", "spam"),
        ("Junk", "INBOX", "ham"),
        ("INBOX", "Junk", "spam"),
        ("Junk", "Trash", "spam"),
    ]:
        system.move_last(source, target)
        library.learn_one(offer, label)
        expected = pytest.approx(library.predict_proba_one(offer)["spam"], rel=1e-9)
        assert ask(server.spamd_port, "REPORT", offer).probability == expected, system.log
    assert library.n_learned == len(LESSON) + 1

    server.stop()
    system.deliver(ROUTE + SPAM)
    assert b"X-Spam" not in system.mails("INBOX")[-1]
    system.move_last("INBOX", "Junk")
