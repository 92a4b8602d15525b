"""A filter saved by 0.1.0, which had learned OFFER as spam under the id 1, and NOTE as ham."""

from pathlib import Path

import streamnb
from tests.spam.samples import NOTE, html, mail, multipart, tokens

OFFER = multipart(
    mail("Größte Chance".encode("latin-1"), "text/plain; charset=iso-8859-1", encoding="base64"),
    html('<p>Claim <a href="https://pills.example/">now</a>'),
    mail("MZ", "application/zip; name=invoice.exe"),
    headers="Received: from first\nReceived: from second\n\tby third\nUser-Agent: agent\n"
    "From: =?utf-8?q?Ren=C3=A9?= <a@from.example>\nTo: b@to.example\nCc: c@cc.example\n"
    "Subject: [SPAM] A\n prize\nReply-To: d@reply.example\nMessage-ID: <e@id>\nX-Mailer: mailer\n",
)


def test_its_tokens_keep_their_meaning_and_its_reports_are_known():
    spam_filter = streamnb.load(Path(__file__).parent / "reader1.snb")
    assert spam_filter.n_features == len(tokens(OFFER) | tokens(NOTE))
    for_spam = {token for token, vote in spam_filter.top_features("spam", 1000) if vote > 0}
    assert for_spam >= tokens(OFFER) - tokens(NOTE)
    spam_filter.learn_one(OFFER, "spam", id=1)
    assert spam_filter.class_counts == {"ham": 1, "spam": 1}
    spam_filter.learn_one(OFFER, "ham", id=1)
    assert spam_filter.class_counts == {"ham": 2, "spam": 0}
