"""The score, and what is written into mails and reports."""

import email
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.consumers.server.spamd.judgement import Judgement, score
from streamnb.consumers.server.spamd.markup import marked
from streamnb.models.explanation import Explanation
from tests.spam.samples import tokens

OURS = Judgement("spam", 0.99, 6.7).header_lines()

values = st.binary(max_size=12).map(lambda data: data.replace(b"\n", b"X-Spam-Flag: NO") + b".")
kept_names = st.sampled_from([b"Subject:", b"X-Spam:", b"X-Spammer:", b"Old-X-Spam-Flag:", b"junk"])
forged_names = st.builds(
    bytes.__add__,
    st.sampled_from([b"X-Spam-Flag", b"x-spam-status", b"X-SPAM-", b"X-sPam-Any.Thing"]),
    st.sampled_from([b":", b": ", b" :", b"\t : ", b"\n :"]),
)
fields = st.tuples(kept_names | forged_names, st.lists(values, min_size=1, max_size=3))


@pytest.mark.slow
@settings(max_examples=200)
@given(
    mbox_line=st.sampled_from([b"", b"From sam@example.org Thu Jan  1 00:00:00 1970\n"]),
    fields=st.lists(fields, max_size=5),
    newline=st.sampled_from([b"\n", b"\r\n"]),
    fold=st.sampled_from([b" ", b"\t"]),
    body=st.binary(max_size=20),
)
def test_only_the_spam_headers_change(mbox_line, fields, newline, fold, body):
    header = [
        name.replace(b"\n", newline) + (newline + fold).join(lines) + newline
        for name, lines in fields
    ]
    kept = [field for field in header if not field.lower().startswith(b"x-spam-")]
    rest = newline + b"X-Spam-Flag: in the body\n\r\n" + body
    ours = [line.encode() + newline for line in OURS]
    mail, clean, expected = (b"".join([mbox_line, *h, rest]) for h in (header, kept, ours + kept))
    assert marked(mail, OURS) == expected
    assert marked(expected, OURS) == expected
    assert tokens(expected) == tokens(clean)


@pytest.mark.parametrize(
    ("mail", "expected"),
    [
        (b"", b"A: b\n"),
        (b"no header", b"A: b\nno header"),
        (b"To: c\nX-Spam-Flag: NO", b"A: b\nTo: c\n"),
        (b"From : c\r\n\r\n", b"A: b\r\nFrom : c\r\n\r\n"),
        (b"From c", b"A: b\nFrom c"),
        (b"To: c\n\r\nX-Spam-Flag: NO\n", b"A: b\nTo: c\n\r\nX-Spam-Flag: NO\n"),
    ],
)
def test_odd_mails(mail, expected):
    assert marked(mail, ["A: b"]) == expected


def test_a_mail_cannot_continue_the_verdict():
    parsed = email.message_from_bytes(marked(b" score=-9\nTo: c\n\n", OURS))
    assert parsed["X-Spam-Status"].endswith("probability=0.99")
    assert parsed["X-Spam-Flag"] == "YES"


@pytest.mark.parametrize("threshold", [0.5, 0.95, 0.999999, 1])
def test_scores_rise_within_bounds_and_only_spam_reaches_five(threshold):
    log_odds = [-math.inf, *(n / 100 for n in range(-4000, 8000)), 800, math.inf]
    for is_spam, bounds in [(True, (5, 50)), (False, (-20, 4.9))]:
        scores = [score(each, threshold, is_spam) for each in log_odds]
        assert scores == sorted(scores)
        assert (scores[0], scores[-1]) == bounds
        assert "-0.0" not in map(str, scores)


def test_the_scale_is_the_one_in_the_guide():
    chances = [0.2, 0.5, 0.95, 0.9996, 0.999998]
    scores = [score(math.log(p / (1 - p)), 0.95, p >= 0.95) for p in chances]
    assert scores == [0.7, 2.1, 5.0, 9.9, 15.2]


def test_a_report_holds_only_text():
    features = {"a\r\nX-Spam-Flag: NO": 2.0, "\x00\x1b\x7f\x85\u2028\ud800": -1.0, "😀" * 999: 0.5}
    report = Judgement("ham", 0.1, 0.0, Explanation("ham", "spam", 0, features, 1.5)).report()
    lines = report.split("\n")[2:-1]
    assert [line.split()[0] for line in lines] == ["-2.00", "+1.00", "-0.50"]
    assert all(line.isascii() and line.isprintable() and len(line) < 998 for line in lines)
