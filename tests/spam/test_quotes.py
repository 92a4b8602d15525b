"""A quoted spam does not condemn a reply, and quoting does not hide a spam."""

import pytest

from tests.spam.samples import NOTE, PITCH, html, mail, tokens, trained

QUESTION = "Sam, is this real?"


@pytest.mark.parametrize(
    "reply",
    [
        f"{QUESTION}\n> {PITCH}",
        f">{PITCH[:50]}\r\n  >> {PITCH[50:]}\r\n\r\n{QUESTION}",
        mail(f"{QUESTION}\n\n> {PITCH}\n", headers="Subject: Re: Hello\n"),
        html(f"<p>{QUESTION}</p><blockquote>{PITCH}</blockquote>"),
    ],
)
def test_a_reply_is_not_condemned_by_its_quote(reply):
    spam_filter = trained()
    assert "prize" in tokens(reply)
    assert spam_filter.verdict_one(reply) != "spam"
    explanation = spam_filter.explain_one(reply, "spam")
    assert explanation.score == pytest.approx(spam_filter.score_one(reply))
    assert explanation.features["<the rest of the text>"] > 0
    assert "prize" not in explanation.features


@pytest.mark.parametrize(
    "spam",
    [
        f"> {PITCH[:50]}\n> {PITCH[50:]}\n",
        mail(f"> {PITCH}\n", headers="Subject: Hello Sam\n"),
        f"{QUESTION} > {PITCH}",
        f"{PITCH}\n> {NOTE[:20]}",
    ],
)
def test_quoting_does_not_hide_a_spam(spam):
    assert trained().verdict_one(spam) == "spam"
