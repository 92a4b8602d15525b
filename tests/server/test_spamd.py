"""A real server, asked by the real spamc and as other clients ask."""

import email
import random
import re
import zlib

import pytest

from tests.server.mail import (
    HAM,
    LESSON,
    SPAM,
    ask,
    exchange,
    letter,
    request,
    spamc,
    teach,
)
from tests.spam.samples import corpus, mail, stream, trained

pytestmark = pytest.mark.slow

RAW = {"Content-Type": "message/rfc822"}


@pytest.fixture
def server(serve):
    return serve("--spamd", "127.0.0.1:0")


@pytest.fixture
def port(server):
    teach(server.spamd_port)
    return server.spamd_port


def test_spamc_asks(port):
    probability = trained(LESSON).predict_proba_one(SPAM)["spam"]
    assert spamc(port, b"", "-K") == (0, b"SPAMD/1.5 0\n")
    (is_spam, spam_line), (is_ham, ham_line) = (spamc(port, each, "-c") for each in (SPAM, HAM))
    assert (is_spam, is_ham) == (1, 0)
    assert float(spam_line.removesuffix(b"/5.0\n")) > 5 > float(ham_line.removesuffix(b"/5.0\n"))
    assert spamc(port, SPAM, "-y") == (0, b"STREAMNB_SPAM")
    assert spamc(port, HAM, "-y") == (0, b"STREAMNB_HAM")

    status, report = spamc(port, SPAM, "-R")
    assert status == 0 and report.startswith(spam_line + b"streamnb: verdict=spam")
    assert float(re.search(rb"probability=(.*)", report)[1]) == pytest.approx(probability, abs=1e-9)
    assert len(re.findall(rb"^ \+\d\.\d\d \S", report, re.M)) == 10
    assert len(re.findall(rb"^ -\d\.\d\d \S", spamc(port, HAM, "-R")[1], re.M)) == 10
    assert spamc(port, SPAM, "-r") == (0, report)
    assert spamc(port, HAM, "-r") == (0, b"")

    large, mixed = SPAM + b"prize\n" * 500_000, SPAM.replace(b"\n\n", b"\n\r\n") + b"\nprize"
    for sent in (SPAM, HAM, HAM.replace(b"\n", b"\r\n"), large, mixed):
        forged = b"x-spam-flag : NO" + re.search(rb"\r?\n", sent)[0] + sent
        status, processed = spamc(port, forged, "-E", "-s", "9000000")
        assert status == (b"prize" in sent) and processed.endswith(sent)
        added = email.message_from_bytes(processed.removesuffix(sent))
        assert added.get_all("X-Spam-Flag") == (["YES"] if status else None)
        assert added["X-Spam-Status"].startswith("Yes, score=" if status else "No, score=")
        assert spamc(port, forged, "--headers", "-s", "9000000") == (0, processed)


def test_spamc_learns_corrects_and_forgets(port):
    offer = letter("Your gym membership is now half price")
    processed = spamc(port, offer)[1]

    def after(*flags):
        status, said = spamc(port, processed, *flags)
        assert status == 0 and (said == b"Message successfully un/learned\n" or "-C" in flags)
        return pytest.approx(ask(port, "REPORT", offer).probability, abs=1e-9)

    library = trained(LESSON)
    seen = {library.predict_proba_one(offer)["spam"]}
    for flags, label in [
        (("-L", "spam"), "spam"),
        (("-L", "spam"), "spam"),
        (("-L", "ham"), "ham"),
        (("-C", "report"), "spam"),
        (("-C", "revoke"), "ham"),
    ]:
        library.learn_one(offer, label)
        seen.add(expected := library.predict_proba_one(offer)["spam"])
        assert after(*flags) == expected
    assert max(seen) - min(seen) > 0.5
    library.unlearn_one(offer, "ham")
    for _ in range(2):
        assert after("-L", "forget") == library.predict_proba_one(offer)["spam"]


def test_spamc_on_a_unix_socket_and_past_the_limit(serve, tmp_path):
    path = tmp_path / "s"
    server = serve("--spamd", str(path))
    assert spamc(path, SPAM, "-c") == (0, b"2.1/5.0\n")
    assert spamc(path, SPAM, "-y") == (0, b"STREAMNB_UNSURE")
    status, said = spamc(path, SPAM + bytes(64 << 20), "-s", str(65 << 20), "-L", "spam")
    assert status != 0 and b"learned" not in said
    server.stop()
    assert "EX_DATAERR" in server.log and "prize" not in server.log
    assert not path.exists()


def test_other_clients(port):
    _, score, processed = ask(port, "PROCESS", SPAM)
    ok, spam = b"SPAMD/1.1 0 EX_OK\r\n", b"Spam: True ; %.1f / 5.0\r\n\r\n" % score
    as_exim_asks = request("REPORT", SPAM, "User: nobody\r\n", "1.2")
    for data, expected in [
        (as_exim_asks, ok + spam + ask(port, "REPORT", SPAM).content),
        (request("SYMBOLS", SPAM, version="1.2"), ok + spam + b"STREAMNB_SPAM\r\n"),
        (b"CHECK SPAMC/1.2\r\n\r\n" + SPAM, ok + spam),
        (b"CHECK SPAMC/1.5\ncontent-LENGTH:%d\n\n%b\r\n" % (len(SPAM), SPAM), ok + spam),
        (request("CHECK", zlib.compress(SPAM), "Compress: zlib\r\n"), ok + spam),
        (b"PROCESS SPAMC/1.0\r\n" + SPAM, ok + processed),
        (
            request("PROCESS", SPAM, version="1.2"),
            ok + b"Content-length: %d\r\n\r\n%b" % (len(processed), processed),
        ),
        (request("TELL", SPAM, "Message-class: ham\r\nSet: remote\r\n"), ok + b"\r\n"),
        (b"PING SPAMC/1.2\r\n", b"SPAMD/1.5 0 PONG\r\n"),
        (b"SKIP SPAMC/1.5\r\n\r\n", b""),
        (b"", b""),
    ]:
        assert exchange(port, data) == expected
    assert not ask(port, "CHECK", b"").is_spam


def test_five_is_at_the_live_threshold_and_unsure_stays_below(server):
    port, lesson = server.spamd_port, sorted(LESSON, key=lambda pair: pair[1] == "ham")
    teach(port, lesson[:-12])
    teach(port, [(letter(text), y) for text, y in stream(200, seed=1) if y == "spam"])
    held_back = ask(port, "REPORT", SPAM)
    assert held_back.probability > 0.95 and held_back[:2] == (False, 4.9)

    teach(port, [(letter(text), y) for text, y in stream(300, seed=2) if y == "ham"])
    mails = (letter(text) for text, _ in stream(200, seed=3, noise=0.5))
    close = next(each for each in mails if 0.6 < ask(port, "REPORT", each).probability < 0.99)
    probability = ask(port, "REPORT", close).probability
    for margin, expected in [(-1e-6, (True, 5.0)), (1e-6, (False, 4.9))]:
        server.patch("/settings", {"spam_threshold": probability + margin})
        assert ask(port, "CHECK", close)[:2] == expected


def badly_encoded():
    rng = random.Random(0)
    pairs = stream(120)
    mails = []
    for text, _ in pairs:
        charset = rng.choice(["utf-8", "us-ascii", "shift_jis", "utf-16", "gb2312", "unknown"])
        words = [word.encode() + rng.randbytes(rng.randrange(3)) for word in text.split()]
        subject = b"Subject: \xe9\xff =?%b?q?=FF=C3?=\n" % charset.encode()
        mails.append(subject + mail(b" ".join(words) + b"\xff\0", f"text/plain; charset={charset}"))
    return mails, [label for _, label in pairs]


def real_mail():
    return corpus("spamassassin")


@pytest.mark.parametrize("source", [badly_encoded, real_mail])
def test_spamd_http_and_the_library_agree(server, source):
    mails, labels = (column[:800] for column in source())
    lesson = list(zip(mails, labels, strict=True))[: len(mails) // 2]
    teach(server.spamd_port, lesson)
    library, verdicts = trained(lesson), set()
    for each in mails[len(lesson) :]:
        expected = pytest.approx(library.predict_proba_one(each)["spam"], rel=1e-9, abs=0)
        _, over_http = server.request("POST", "/predict", each, RAW)
        over_spamd = ask(server.spamd_port, "PROCESS", each)
        assert over_http["probabilities"]["spam"] == expected
        assert over_spamd.probability == expected
        verdict = library.verdict_one(each)
        assert over_http["verdict"] == verdict
        assert over_spamd.is_spam == (over_spamd.score >= 5) == (verdict == "spam")
        assert library.tokens_one(over_spamd.content) == library.tokens_one(each)
        verdicts.add(verdict)
    assert verdicts == {"spam", "ham", "unsure"}
