"""Reading e-mail, whole or broken."""

import codecs
import email
import email.policy
import math
import quopri
import random
from email.message import EmailMessage, Message

import numpy as np
import pytest
import webencodings

from streamnb import SpamFilter
from streamnb.spam.attachments import without_unread_bodies
from streamnb.spam.mail import Mail
from tests.spam.samples import PITCH, corpus, html, mail, multipart, nested, tokens, trained

BASE64 = "Content-Transfer-Encoding: base64\n"


def words(message):
    """The tokens of the text, without those of the header fields."""
    return {token for token in tokens(message) if ": " not in token[1:]}


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        ("Größte Chance für Sie", "iso-8859-1"),
        ("Большая скидка", "koi8-r"),
        ("免费领取现金", "gb2312"),
        ("無料プレゼント", "iso-2022-jp"),
        ("Größte 免费", "utf-8"),
    ],
)
@pytest.mark.parametrize("encoding", ["8bit", "base64", "quoted-printable"])
def test_charsets_and_transfer_encodings(text, charset, encoding):
    data = text.encode(charset)
    data = quopri.encodestring(data) if encoding == "quoted-printable" else data
    raw = mail(data, f"text/plain; charset={charset}", encoding=encoding)
    assert words(raw) == words(email.message_from_bytes(raw)) == tokens(text)


@pytest.mark.parametrize("content_type", ["text/plain", "text/plain; charset=iso-8859-1"])
def test_undeclared_utf8(content_type):
    assert words(mail("免费领取现金", content_type)) == tokens("免费领取现金")


def test_every_charset_reads_ascii_and_survives_any_bytes():
    rng = random.Random(6)
    noise = [b"\x1b", b"$", b")", b"(", b"C", b"B", b"\x0e", b"~{", b"+", b"\0", b"\xd8", b"\xff"]
    for charset in [*webencodings.LABELS, "utf-7", "utf-32", "cp437", "cp950"]:
        content_type = f"text/plain; charset={charset}"
        assert Mail(mail("win a prize", content_type)).texts == ["win a prize"]
        assert tokens(mail(b"".join(rng.choices(noise, k=300)), content_type))


def test_a_byte_order_mark_does_not_hide_the_header():
    raw = mail("win a prize", headers="Subject: Hi\n", encoding="base64")
    assert tokens(codecs.BOM_UTF8 + raw) == tokens(raw)


def test_mail_may_come_from_a_numpy_array():
    raw = mail("win a prize", headers="Subject: Hi\n")
    assert tokens(np.array([raw])[0]) == tokens(raw)


def test_encoded_headers():
    found = tokens(
        b"Subject: =?utf-8?b?5YWN6LS5?=\nFROM: =?iso-8859-1?q?Ren=E9?= <r@shop.example>\n\n"
    )
    assert {"免 费", "subject: 免 费", "from: rené", "from: @ shop"} <= found


@pytest.mark.parametrize(
    "markup",
    [
        "<html><head><style>p {color: red}</style></head><p>free <b>cash</b> now</p>",
        "fr<!-- x -->ee c<i></i>a<unknown>s</unknown>h &#110;&#x6f;w<script>other()</script>",
        "<table><tr><td>free</td><td>cash</td></tr></table>now",
        "free<br>cash<center>now</center>",
        'fr<span style="color: red; DISPLAY : none">other</span>ee cash <p hidden>other</p>now',
        'free ca<span style="font-size:0px">other</span>sh <i style="opacity:0">other</i>now',
        '<div style="font-size:0"><p style="font-size:0.9em; opacity:0.5">free cash now</p></div>',
        "<table><tr><td>" * 2000 + "free cash now",
        "<div>" * 20_000 + "free cash now",
        f'<div><b style="{"x" * 100_000}"></div>' + "<p>" * 50_000 + "free cash now",
        "<div hidden><div>other</div>other</div>free <img hidden>cash <p hidden>now",
    ],
    ids=range(11),
)
def test_html_is_read_as_it_is_shown(markup):
    assert words(html(markup)) == tokens("free cash now")


def attached(body, name, content_type="application/octet-stream"):
    headers = f"Content-Disposition: attachment; {name}\n"
    return multipart(mail(body, content_type, headers, "base64"))


PRIZE = "win a prize"
RUSSIAN = "Большая скидка"
INVITATION = (
    "BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nUID:other\r\nSUMMARY;LANGUAGE=en:win a pr\r\n ize\r\n"
    'DESCRIPTION;ALTREP="cid:other":free\\ncash\\, now\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n'
)
FLOWED = 'text/plain; format="Flowed"; delsp=yes'
SHOWN = {
    "a comment after the type": (mail(PRIZE, "text/plain (plain)"), PRIZE),
    "comments everywhere": (
        mail(f"<p>{RUSSIAN}".encode("koi8-r"), "(a;(b)) text/html; (c) charset=koi8-r (d)"),
        RUSSIAN,
    ),
    "a comment after the boundary": (
        multipart(b"\nwin a prize").replace(b"mixed; boundary=cut", b"mixed (x); boundary=cut (y)"),
        PRIZE,
    ),
    "a boundary in sections": (
        multipart(b"\nwin a prize").replace(b"boundary=cut", b'boundary*1="t"; boundary*0=cu'),
        PRIZE,
    ),
    "a missing semicolon": (mail(RUSSIAN.encode("koi8-r"), "text/plain charset=koi8-r"), RUSSIAN),
    "a comment after the encoding": (mail("d2luIGEgcHJpemU=", encoding="BASE64 (x)"), PRIZE),
    "a quoted encoding": (mail("win a pr=  \nize", encoding='"quoted-printable"'), PRIZE),
    "base64 padded on each line": (mail("d2luIA==\nYSBwcml6ZQ==\n", headers=BASE64), PRIZE),
    "uuencode": (mail(codecs.encode(PRIZE.encode(), "uu"), encoding="x-uuencode"), PRIZE),
    "enriched text": (
        mail("<color><param>red</param>win</color> a pr<bold>ize</bold> <<", "text/enriched"),
        "win a prize <",
    ),
    "an unknown kind of text": (mail(PRIZE, "text/x-other"), PRIZE),
    **{
        f"{charset} over ASCII": (mail(PRIZE, f"text/plain; charset={charset}"), PRIZE)
        for charset in ("iso-2022-kr", "iso-2022-cn", "hz-gb-2312", "utf-16", "utf-32", "zlib")
    },
    **{
        charset: (mail(text.encode(codec), f"text/plain; charset={charset}", "", "base64"), text)
        for charset, codec, text in [
            ("iso-2022-kr", "iso2022_kr", "무료 대출"),
            ("ks_c_5601-1987", "cp949", "무료 대출"),
            ("hz-gb-2312", "hz", "免费"),
            ("utf-7", "utf-7", RUSSIAN),
            ("utf-16", "utf-16", RUSSIAN),
        ]
    },
    "a character cut between encoded words": (
        b"Subject: =?UTF-8?Q?Pr=C3?=\n =?utf-8?B?pG1pZQ?= =?latin1?q?_f=FCr?= Sie\n\n",
        "Prämie für Sie",
    ),
    "an encoded word with a language": (b"Subject: =?US-ASCII*EN?Q?win?=\n\n", "win"),
    "a subject in the body's charset": (
        b"Subject: %b\n%b" % (RUSSIAN.encode("koi8-r"), mail("", "text/plain; charset=koi8-r")),
        RUSSIAN,
    ),
    "two subjects": (b"Subject: win\nSubject: a prize\n\n", PRIZE),
    "an attached page": (
        attached(RUSSIAN.encode("koi8-r"), "filename=a", "text/html; charset=koi8-r"),
        RUSSIAN,
    ),
    "an attached page that names its own charset": (
        attached(f"<meta charset=koi8-r>{RUSSIAN}".encode("koi8-r"), "filename*=utf-8''a%2Ehtm"),
        RUSSIAN,
    ),
    "an attached UTF-16 text": (attached(RUSSIAN.encode("utf-16"), "filename=a.TXT"), RUSSIAN),
    "a message attached as a file": (
        attached(mail("a prize", headers="Subject: win\n", encoding="base64"), "filename=junk.eml"),
        PRIZE,
    ),
    "a digest": (
        multipart(b"\n" + mail(PRIZE, encoding="base64")).replace(b"mixed", b"digest"),
        PRIZE,
    ),
    "a boundary that is no longer in force": (
        multipart(multipart(b"\nwin", boundary="in"), b"\n--in\nContent-Type: a/b\n\na prize"),
        "win --in Content-Type: a/b a prize",
    ),
    "an invitation": (mail(INVITATION, "text/calendar; method=REQUEST"), f"{PRIZE} free cash, now"),
    "alt text": (html('win<img alt="a">prize<img alt=other style="display:none">'), PRIZE),
    "flowed text": (mail("win  \r\na pr \r\n ize\r\nnow", FLOWED), "win a prize now"),
    "a flowed quotation": (mail("win \n> a pr \n> ize", FLOWED), "win > a prize"),
    "flowed text that keeps its spaces": (
        mail("win \na prize", "text/plain; format=flowed"),
        PRIZE,
    ),
}


@pytest.mark.parametrize("case", SHOWN)
def test_what_a_mail_program_shows_is_read(case):
    raw, shown = SHOWN[case]
    assert " ".join(Mail(raw).texts).lstrip("\ufeff").split() == shown.split()


def test_html_quotations_are_lines_behind_a_quotation_mark():
    page = "No<blockquote>win\na<p>prize<blockquote>free</blockquote>\ncash</blockquote>thanks"
    lines = [" ".join(line.split()) for line in Mail(html(page)).texts[0].splitlines()]
    assert lines == ["No", "> win a prize", "> free cash", "thanks"]


def test_the_list_and_the_message_replied_to_are_evidence():
    headers = "List-Id: Our <b> list\n <Dev.lists.example>\nIn-Reply-To: <1@home.example>\n"
    found = tokens(mail("hi", headers=headers))
    assert {token for token in found if "list-id" in token} == {"list-id: dev.lists.example"}
    assert "in-reply-to: @ home" in found


def test_links_and_attachment_types_are_evidence():
    page = html('<a href="https://pills.example/buy">here</a><img src=http://track.example/1.gif>')
    file = mail(b"secret", 'application/zip; name="invoice.pdf.exe"', encoding="base64")
    found = tokens(multipart(page, file))
    assert {"link: pills", "link: track", "attachment: zip", "attachment: exe"} <= found
    assert "secret" not in found


def test_forwarded_messages_and_attached_pages_are_read():
    page = mail("<p>bonus</p>", "text/html", "Content-Disposition: attachment\n", "base64")
    raw = multipart(mail(mail("prize", encoding="base64"), "message/rfc822"), page)
    assert {"prize", "bonus"} <= tokens(raw) & tokens(email.message_from_bytes(raw))


@pytest.mark.parametrize(
    "headers",
    [
        "X-Spam-Flag: YES\nX-Spam-Status: Yes, score=9.1\nX-Bogosity: Spam\nSubject: Hello\n",
        "X-Rspamd-Score: 15\nAuthentication-Results: spf=fail\nStatus: RO\nSubject: Hello\n",
        "Subject: [SPAM] Hello\n",
        "Subject: ***** SPAM 7.2 ***** Hello\n",
        "Subject: {Possible spam?} Hello\n",
    ],
)
def test_other_filters_verdicts_are_not_evidence(headers):
    assert tokens(mail(PITCH, headers=headers)) == tokens(mail(PITCH, headers="Subject: Hello\n"))


BROKEN = {
    "no headers": b"win a prize",
    "no blank line": b"Subject: hi\nwin a prize",
    "starts with a space": b" Subject: hi\n\nwin a prize",
    "carriage returns only": b"Subject: hi\r\rwin a prize",
    "unknown charset": mail("win a prize", "text/plain; charset=nonsense"),
    "unknown transfer encoding": mail("win a prize", encoding="nonsense"),
    "malformed type": mail("win a prize", "nonsense"),
    "no boundary declared": mail("win a prize", "multipart/mixed"),
    "boundary never used": mail("win a prize", "multipart/mixed; boundary=x"),
    "another boundary used": multipart(mail("win a prize", encoding="base64")).replace(
        b"=cut", b"=x"
    ),
    "never closed": multipart(mail("win a prize")).removesuffix(b"--cut--\n"),
    "base64 without padding": mail("d2luIGEgcHJpemU", headers=BASE64),
    "base64 with stray signs": mail("d2lu*IGEg!cHJp\nemU=\n-- \nfooter", headers=BASE64),
    "one bad part": multipart(mail("!", headers=BASE64), mail("win a prize", encoding="base64")),
    "bad encoded word": b"Subject: =?utf-8?b?!?= =?nonsense?q?x\n\nwin a prize",
    "raw bytes in headers": b"Subject: \xff\xfe\0\nFrom: \x80<@>\n\nwin a prize",
    "unclosed markup": html("<b><table><p>win a prize<a href='"),
    "nested 300 deep": nested(mail("win a prize", encoding="base64"), 300),
    "nested 50,000 deep": nested(mail("win a prize", encoding="base64"), 50_000),
    "deep nesting, enclosed": mail(
        nested(b"\nwin a prize", 20_000), "message/rfc822", "", "base64"
    ),
    "100,000 parts": multipart(*[mail("")] * 100_000, mail("win a prize", encoding="base64")),
    "a huge parameter": mail("win a prize", "text/plain" + '; a="(' * 500_000),
    "a million fields": b"To: x\n" * 1_000_000 + mail("win a prize", encoding="base64"),
    "unclosed encoded words": b"Subject: " + b" =?a" * 500_000 + b"\n\nwin a prize",
}


@pytest.mark.parametrize("fault", BROKEN)
def test_broken_mail_is_still_read(fault):
    assert {"win a", "a prize"} <= tokens(BROKEN[fault])


@pytest.mark.parametrize("raw", [b"", b"\n", b"\0" * 100, b"Subject:", bytearray(b"To: x\n\n")])
def test_empty_mail_gets_a_score(raw):
    assert abs(trained().score_one(raw)) < 1


def test_many_long_parts_share_one_limit():
    texts = Mail(multipart(*[mail("a " * 100_000, "text/enriched")] * 20)).texts
    assert 500_000 < sum(map(len, texts)) <= 524_288


def test_message_objects_however_they_were_made():
    built = EmailMessage()
    built["Subject"] = "Größe"
    built.set_content("Большая скидка")
    built.add_alternative("<p>免费</p>", subtype="html")
    parsed = email.message_from_bytes(built.as_bytes(), policy=email.policy.default)
    assert tokens(built) == tokens(parsed) == tokens(built.as_bytes())
    assert {"subject: grösse", "скидка", "免 费"} <= tokens(built)
    assert {"subject: grösse", "скидка"} <= tokens(
        email.message_from_string("Subject: Größe\n\nскидка")
    )
    assert tokens(Message()) == set()


def test_message_objects_too_deep_for_the_standard_library():
    message = email.message_from_string("\nprize \ud800")
    for _ in range(3000):
        inner, message = message, Message()
        message["Content-Type"] = "multipart/mixed"
        message.attach(inner)
    assert "prize" in tokens(message)


def test_real_mail_reads_as_the_standard_library_reads_it():
    agreed = []
    for raw in corpus("spamassassin")[0][:1500]:
        ours = set(" ".join(Mail(raw).texts).split())
        for part in email.message_from_bytes(raw).walk():
            payload = part.get_payload(decode=True)
            if part.get_content_type() == "text/plain" and payload.isascii():
                agreed.append(set(payload.decode().split()) <= ours)
    assert sum(agreed) > 0.99 * len(agreed) > 1000  # parsers mend broken mail in different ways


def test_real_mail_scores_the_same_as_bytes_and_as_an_object():
    messages, labels = corpus("spamassassin")
    spam_filter = trained(zip(messages[:300], labels, strict=False))
    objects = map(email.message_from_bytes, messages[300:1300])
    same = spam_filter.score_many(objects) == spam_filter.score_many(messages[300:1300])
    assert same.mean() > 0.99


def mutated(raw, rng):
    splinters = [
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"=?",
        b"?=",
        b"--",
        b";",
        b'"',
        b"<",
        b"&#",
        b"*0*=",
    ]
    for _ in range(rng.randint(1, 8)):
        start, other = rng.randrange(len(raw) + 1), rng.randrange(len(raw) + 1)
        piece = rng.choice([rng.choice(splinters), raw[other : other + 60], rng.randbytes(3), b""])
        raw = (
            raw[:start] + piece * rng.choice([1, 1, 1, 40]) + raw[start + rng.choice([0, 1, 20]) :]
        )
    return raw


WHOLE = multipart(
    mail("免费领取".encode("gbk"), "text/plain; charset=gb2312", encoding="base64"),
    mail("caf=E9 =\nprize", "text/plain; charset=latin1", encoding="quoted-printable"),
    html('<table><td style="display:none">x<td><a href="http://a.example">саsh &amp;</a>'),
    mail(multipart(mail("inner"), mail("GIF", "image/gif"), boundary="in"), "message/rfc822"),
    mail(b"MZ", "application/zip; name*=utf-8''a%20b.exe", encoding="base64"),
    headers="Authentication-Results: mx.example.org; spf=pass (a)\n"
    "Received: from a (a [192.0.2.1]) by mx.example.org\nList-Id: <a.example>\n"
    "From: =?utf-8?q?Ren=C3=A9?= <a@b.example>\nDate: 1 Jan 2020 10:00\nSubject: Hi\n",
)


@pytest.mark.slow
def test_fuzzed_mail_is_scored_learned_and_unlearned():
    rng = random.Random(4)
    spam_filter, empty = trained(), SpamFilter(authserv_id="mx.example.org")
    for _ in range(1500):
        raw = mutated(WHOLE, rng)
        message = raw if rng.random() < 0.8 else email.message_from_bytes(raw)
        assert math.isfinite(spam_filter.score_one(message))
        empty.learn_one(message, "spam")
        empty.unlearn_one(message, "spam")
        assert empty.n_features == 0


def read_alike_without_unread_bodies(messages):
    """Returns how many bytes were left out."""
    spam_filter, saved = SpamFilter(authserv_id="mx.example.org"), 0
    for raw in messages:
        slim = without_unread_bodies(raw)
        assert spam_filter.tokens_one(slim) == spam_filter.tokens_one(raw)
        saved += len(raw) - len(slim)
    return saved


def test_unread_bodies_are_left_out_also_in_forwarded_messages():
    photo = mail(random.Random(0).randbytes(100_000), "image/jpeg; name=a.jpg", encoding="base64")
    letter = multipart(mail(PITCH), photo, boundary="in")
    for raw in (photo, letter, mail(letter, "message/rfc822"), attached(letter, "filename=a.eml")):
        assert read_alike_without_unread_bodies([raw]) > len(raw) - 1000


@pytest.mark.slow
def test_odd_mail_reads_alike_without_unread_bodies():
    rng = random.Random(5)
    fuzzed = [mutated(WHOLE, rng) for _ in range(500)]
    shown = [raw for raw, _ in SHOWN.values()]
    assert read_alike_without_unread_bodies([*BROKEN.values(), *shown, *fuzzed])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spamassassin", "trec07-fifth"])
def test_real_mail_reads_alike_without_unread_bodies(name):
    changed = [raw for raw in corpus(name)[0] if without_unread_bodies(raw) != raw]
    assert read_alike_without_unread_bodies(changed) > 1_000_000
