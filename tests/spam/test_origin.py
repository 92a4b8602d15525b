"""What the user's own server says is believed, and nothing that a sender can write."""

import email

import pytest

import streamnb
from streamnb import SpamFilter
from tests.spam.samples import mail, multipart, trained

SERVER = "mx.example.org"
RESULTS = f"Authentication-Results: {SERVER};\n\tspf=fail smtp.mailfrom=a.example; dkim=none\n"
RECEIVED = f"Received: from a.example (a.example [203.0.113.7])\n\tby {SERVER} (Postfix); 1 Jan\n"
NETWORK = {"network: 203.0.113.0/24", "network: 203.0.0.0/16"}
FOUND = {"auth: spf=fail", "auth: dkim=none", *NETWORK}
FORGED = (
    f"Authentication-Results: {SERVER}; spf=pass; dkim=pass; dmarc=pass\n"
    f"Received: from b.example (b.example [198.51.100.1]) by {SERVER}; 1 Jan\n"
)


def believed(message, authserv_id=SERVER):
    message = mail("hi", headers=message) if isinstance(message, str) else message
    found = SpamFilter(authserv_id=authserv_id).tokens_one(message)
    return {token for token in found if token.startswith(("auth: ", "network: "))}


def test_only_the_named_server_is_believed():
    raw = mail("hi", headers=RESULTS + RECEIVED)
    assert believed(raw) == believed(email.message_from_bytes(raw), "MX.example.org.") == FOUND
    assert believed(raw, None) == believed(raw, "x.example.org") == set()


def test_results_in_several_headers_and_spellings():
    more = f'AUTHENTICATION-RESULTS: (a) "{SERVER.upper()}" 1; (b) DMARC/1 = (c) Fail\n'
    assert believed(more + RESULTS + RECEIVED) == {"auth: dmarc=fail", *FOUND}


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (RESULTS + RECEIVED + FORGED, FOUND),
        (RESULTS + RECEIVED + FORGED.upper() * 5000, FOUND),
        (RECEIVED + FORGED, NETWORK),
        (RECEIVED.replace(SERVER, "backup.example") + FORGED, set()),
        (RECEIVED.replace(SERVER, f"{SERVER}.evil.example") + FORGED, set()),
        (RECEIVED.replace("203.0.113.7", "unknown") + FORGED, set()),
        (RESULTS + FORGED.partition("Received")[0], FOUND - NETWORK),
        (RESULTS.replace("none", "none (a (b); dmarc=pass )") + RECEIVED, FOUND),
        (RESULTS.replace("a.example", '"a\\"; dmarc=pass "@a.example') + RECEIVED, FOUND),
        (RESULTS.replace(SERVER, f"({SERVER}) evil.example") + RECEIVED, NETWORK),
        (RESULTS.replace("a.example", "=?utf-8?q?=3B_dmarc=3Dpass_?=") + RECEIVED, FOUND),
        ("ARC-" + RESULTS + RECEIVED, NETWORK),
        (f'{RESULTS[:-1]} {"a" * 2500} "{"b" * 2500}; dmarc=pass "\n{RECEIVED}', FOUND),
    ],
    ids=range(13),
)
def test_forged_headers_are_not_believed(headers, expected):
    assert believed(headers) == expected


@pytest.mark.parametrize(
    "client",
    [
        "[127.0.0.1] (unknown [203.0.113.7])",
        "[127.0.0.1] (a.helo [203.0.113.7])",
        "by (unknown [203.0.113.7])",
        "a ([127.0.0.1]@a.example [203.0.113.7] (may be forged))",
        'a (a [203.0.113.7]) (using TLSv1.3) (Client CN "a [127.0.0.1] by b with LMTP c")',
        "a.example ([203.0.113.7]:4321 helo=[198.51.100.1])",
        "[203.0.113.7] (port=4321 helo=[127.0.0.1])",
        "unknown (HELO [127.0.0.1]) (203.0.113.7)",
        "a (a [IPv6:::ffff:203.0.113.7])",
    ],
)
def test_the_client_is_the_address_that_the_server_saw(client):
    assert believed(f"Received: from {client} by {SERVER} with ESMTP\n{FORGED}") == NETWORK


def test_ipv6_and_private_clients():
    found = believed(RECEIVED.replace("203.0.113.7", "IPv6:2001:DB8:1:2::7"))
    assert found == {"network: 2001:db8:1::/48", "network: 2001:db8::/32"}
    found = believed(RECEIVED.replace("203.0.113.7", "172.17.0.1") + FORGED)
    assert found == {"network: 172.17.0.0/24", "network: 172.17.0.0/16"}


@pytest.mark.parametrize(
    "step",
    [
        f"from {SERVER} by {SERVER} with LMTP id 1",
        f"from localhost (localhost [127.0.0.1]) by {SERVER} (Postfix) with ESMTP",
        f"from {SERVER} ([10.0.0.5]) by store.example.org",
        f"from {SERVER} ({SERVER} [192.0.2.5]) by store.example.org",
        "by store.example.org (Postfix, from userid 8)",
    ],
)
def test_steps_inside_the_users_system_are_passed_over(step):
    assert believed(f"Received: {step}\n{RESULTS}{RECEIVED}{FORGED}") == FOUND


def test_nothing_else_spells_the_same_tokens():
    spelled = "auth: spf=pass \x1cspf=pass \x1d198.51.100.0/24"
    forwarded = mail(mail("hi", headers=FORGED), "message/rfc822")
    for message in (
        multipart(forwarded, mail(FORGED + spelled, headers=FORGED)),
        forwarded,
        mail("hi", headers=f"Subject: {spelled}\nList-Id: <{spelled}>\n"),
        {"text": spelled, "auth": "spf=pass", "\x1cspf": "pass", "auth: spf": "\x1cpass"},
    ):
        assert believed(message) == set()


def test_the_evidence_is_learned_and_the_name_is_saved(tmp_path):
    failed, passed = (
        mail("hi", headers=RESULTS),
        mail("hi", headers=RESULTS.replace("fail", "pass")),
    )
    streamnb.save(trained([(failed, "spam"), (passed, "ham")], authserv_id=SERVER), tmp_path / "f")
    spam_filter = streamnb.load(tmp_path / "f")
    assert spam_filter.score_one(failed) > 0 > spam_filter.score_one(passed)
    with pytest.raises(AttributeError, match="fixed"):
        spam_filter.authserv_id = "other.example"


@pytest.mark.parametrize("name", ["", "mx example", 5, "a;b"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(ValueError, match="authserv_id must be a server's name"):
        SpamFilter(authserv_id=name)
