"""Fetching and refreshing tokens. test_security.py logs in to a broker with them."""

import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.kafka import Connection, OAuth, WorkerError
from streamnb.consumers.kafka.clients import confluent_net, kafka_python_net, tokens
from tests.kafka.certificates import write_certificates
from tests.kafka.clients.token_server import CLIENT_ID, CLIENT_SECRET, TokenServer, make_token
from tests.kafka.processes import TIMEOUT, wait_for


@pytest.fixture
def server():
    with TokenServer() as running:
        yield running


@pytest.fixture
def clock(monkeypatch):
    """The time of day as tokens see it, which stands still."""
    clock = SimpleNamespace(now=time.time(), monotonic=time.monotonic, sleep=time.sleep)
    clock.time = lambda: clock.now
    monkeypatch.setattr(tokens, "time", clock)
    return clock


def login(url, **changes):
    return OAuth(
        token_url=url, **{"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET} | changes
    )


def failure(oauth):
    """The error of the first attempt that has ended. Nothing that it prints holds a secret."""

    def attempt():
        with pytest.raises(WorkerError) as raised:
            oauth.tokens.get()
        return "arrived in time" not in str(raised.value) and raised.value

    error = wait_for(attempt, "the attempt to end")
    assert "-secret" not in "".join(traceback.format_exception(error))
    return error


def test_all_clients_share_one_token(server):
    oauth = login(server.url, scope="kafka write", extensions={"logicalCluster": "lkc-1"})
    connection = Connection(sasl=oauth, timeout=TIMEOUT)
    with ThreadPoolExecutor() as pool:
        (token,) = set(pool.map(oauth.tokens.get, [TIMEOUT] * 6))
    provider = kafka_python_net.common_config(connection)["sasl_oauth_token_provider"]
    value, _, _, extensions = confluent_net.common_config(connection)["oauth_cb"]("")
    assert provider.token() == value == token.value
    assert provider.extensions() == extensions == {"logicalCluster": "lkc-1"}
    assert server.forms == [{"grant_type": "client_credentials", "scope": "kafka write"}]
    shown = repr([connection, token])
    assert CLIENT_SECRET not in shown and token.value not in shown


def test_an_endpoint_that_is_away_for_a_moment_is_asked_again(server):
    server.script = [(503, {}), None, (429, {})]
    assert login(server.url).tokens.get(TIMEOUT)
    assert len(server.forms) == 4


def test_an_endpoint_that_stays_away_is_unavailable(closed_port):
    error = failure(login(f"http://127.0.0.1:{closed_port}/token?key=query-secret"))
    assert isinstance(error, Unavailable)
    assert f"127.0.0.1:{closed_port}/token cannot be reached" in str(error)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ([], "refused the login (HTTP 401, invalid_client)"),
        ([(400, {"error": "wrong-secret"})], "refused the login (HTTP 400)"),
        ([(302, {})], "HTTP 302"),
        ([(200, {"token": "other-secret"})], "gave no access token"),
        ([(200, {"access_token": "a\x01-secret"})], "characters that SASL forbids"),
    ],
)
def test_a_refusal_is_final_and_says_why(server, answer, expected):
    server.script = answer * 1000
    with pytest.raises(WorkerError) as raised:
        login(server.url, client_secret="wrong-secret").tokens.get(TIMEOUT)
    assert expected in str(raised.value) and "-secret" not in str(raised.value)
    assert not isinstance(raised.value, Unavailable)


def test_the_endpoints_certificate_is_checked(tmp_path):
    write_certificates(tmp_path)
    with TokenServer(tmp_path / "broker.pem") as server:
        assert "certificate verify failed" in str(failure(login(server.url)))
        assert not server.forms
        assert login(server.url, ca=tmp_path / "ca.pem").tokens.get(TIMEOUT)


def test_the_expiry_is_in_the_answer_or_else_in_the_token(server, clock):
    token = make_token(clock.now + 20_000)
    for answer, half_life in ({"expires_in": "4000"}, 2000), ({}, 10_000):
        server.script = [(200, {"access_token": token} | answer)]
        refresh_at = login(server.url).tokens.get(TIMEOUT).refresh_at
        assert refresh_at - clock.now == pytest.approx(half_life, abs=TIMEOUT)


def test_the_last_token_serves_through_an_outage_until_it_expires(clock, caplog):
    answers = [("first", clock.now + 100)]
    oauth = OAuth(provider=answers.pop)
    assert oauth.tokens.get(TIMEOUT).value == "first"
    clock.now += 60
    wait_for(lambda: oauth.tokens.get() and "Using the last token" in caplog.text, "a warning")
    assert oauth.tokens.get().value == "first"
    clock.now += 40
    assert isinstance(failure(oauth), Unavailable)
    answers.append(("second", (clock.now + 100) * 1000))  # in milliseconds, as MSK's signer has it
    token = oauth.tokens.get(TIMEOUT)
    assert (token.value, token.refresh_at) == ("second", pytest.approx(clock.now + 50, abs=1))


def test_a_provider_that_hangs_holds_up_no_client(clock):
    hanging, release, names = threading.Event(), threading.Event(), ["second", "first"]

    def provider():
        if len(names) == 1:
            hanging.set()
            release.wait(TIMEOUT)
        return names.pop(), clock.now + 100

    oauth = OAuth(provider=provider)
    oauth.tokens.get(TIMEOUT)
    clock.now += 60
    wait_for(lambda: oauth.tokens.get() and hanging.is_set(), "the provider to be asked")
    assert oauth.tokens.get().value == "first"
    release.set()
    wait_for(lambda: oauth.tokens.get().value == "second", "the new token")


def test_a_provider_that_fails_is_named_without_its_words():
    def provider():
        raise PermissionError("key-secret")

    assert "raised PermissionError" in str(failure(OAuth(provider=provider)))
    assert "must return a token and its expiry" in str(failure(OAuth(provider=lambda: "a-secret")))
    assert "already expired" in str(failure(OAuth(provider=lambda: ("a-secret", 900))))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "OAUTHBEARER needs"),
        ({"provider": "no_such_module:token"}, "No module named"),
        ({"provider": "math:pi"}, "not a function"),
        ({"provider": "token"}, "package.module:function"),
        ({"provider": dict, "token_url": "http://127.0.0.1"}, "not both"),
        ({"provider": dict, "extensions": {"auth": "x"}}, "extension is NAME=VALUE"),
        ({"provider": dict, "extensions": {"pool": ""}}, "extension is NAME=VALUE"),
    ],
)
def test_bad_settings(settings, expected, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    with pytest.raises(WorkerError, match=expected):
        OAuth(**settings)


@pytest.mark.parametrize(
    "url",
    ["127.0.0.1/token", "file:///token", "http://a:url-secret@127.0.0.1", "http://127.0.0.1:x"],
)
def test_a_bad_url(url):
    with pytest.raises(
        WorkerError, match=r"^The token URL must be like https://HOST/PATH, with no"
    ):
        login(url)
