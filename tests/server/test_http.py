"""The HTTP interface of a real server."""

import contextlib
import http.client
import itertools
import json
import random
import re
import socket
from importlib.resources import files

import jsonschema
import pytest

from streamnb import GaussianNB, MultinomialNB, SpamFilter
from streamnb.consumers.server import limits
from tests.kafka.processes import only_error, run_command
from tests.kafka.stream import make_labels
from tests.server.running import Server

pytestmark = pytest.mark.slow

MAIL = {"Content-Type": "message/rfc822"}
OPENAPI = json.loads(files("streamnb.consumers.server.http").joinpath("openapi.json").read_text())
LABELS = make_labels(60)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Shared by the tests that change nothing."""
    folder = tmp_path_factory.mktemp("taught")
    flags = "--store", folder / "store.db", "--model", "multinomial", "--max-classes", 3
    server = Server(flags, folder / "log")
    try:
        server.wait_until_ready().post("/learn", LABELS)
        yield server
        assert server.get("/status")["learned"] == len(LABELS)
        server.stop()
    finally:
        server.kill()


def assert_described(method, path, status, answer):
    response = OPENAPI["paths"][path][method.lower()]["responses"]
    response = response.get(str(status)) or response["default"]
    if "$ref" in response:
        response = OPENAPI["components"]["responses"][response["$ref"].rpartition("/")[2]]
    schema = response["content"]["application/json"]["schema"]
    jsonschema.validate(answer, schema | {"components": OPENAPI["components"]})


def test_predictions_are_the_librarys_alone_and_in_a_list(taught):
    model = MultinomialNB()
    for row in LABELS:
        model.learn_one(row["text"], row["label"])
    messages = [{"id": n, "text": row["text"] + ' "\n'} for n, row in enumerate(LABELS[:5])]
    answers = taught.post("/predict?explain=2", messages)
    assert answers == [taught.post("/predict?explain=2", message) for message in messages]
    for message, answer in zip(messages, answers, strict=True):
        assert (answer["id"], len(answer["reasons"])) == (message["id"], 2)
        expected = model.predict_proba_one(message["text"])
        assert answer["probabilities"] == pytest.approx(expected, rel=1e-9)
    assert taught.post("/predict", []) == taught.post("/learn", []) == []


GOOD = {"text": "w1", "label": "ham"}


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "reason", "cause"),
    [
        ("POST", "/predict", b"", 400, "not_json", "truncated"),
        ("POST", "/predict", b"text=hi", 400, "not_json", "invalid character"),
        ("POST", "/predict", b'[{"text": "\xff"}]', 400, "not_json", "message 0"),
        ("POST", "/predict", b'[{"text": "a"},', 400, "not_json", "truncated"),
        ("POST", "/predict", b"[" * 300 + b"]" * 300, 422, "too_deep", "256 levels"),
        ("POST", "/predict", {"text": 1}, 422, "wrong_type", "$.text"),
        ("POST", "/predict", {"body": "hi"}, 422, "no_text", "no text"),
        ("POST", "/predict", [GOOD, 7], 422, "wrong_type", "message 1"),
        ("POST", "/predict", [GOOD] * 10_001, 413, "too_large", "10,000 messages"),
        ("POST", "/predict?explain=all", GOOD, 400, "bad_query", "explain"),
        ("POST", "/learn", {"text": "hi"}, 422, "no_label", "no label"),
        ("POST", "/learn", [GOOD, GOOD | {"weight": 1e9}], 422, "refused_by_model", "--max-weight"),
        ("POST", "/learn", [GOOD, GOOD | {"weight": -1}], 422, "refused_by_model", "message 1"),
        (
            *("POST", "/learn", [GOOD | {"label": "third"}, GOOD | {"label": "fourth"}]),
            *(422, "too_many_labels", "message 1"),
        ),
        ("PATCH", "/settings", {"alpha": 0.5, "min_count": -1}, 422, "bad_setting", "min_count"),
        ("PATCH", "/settings", {"alfa": None}, 422, "bad_setting", "no such setting"),
        ("PATCH", "/settings", {"spam_threshold": 0.9}, 422, "bad_setting", "multinomial"),
        ("PATCH", "/settings", [1], 422, "wrong_type", "object"),
        ("GET", "/predict", None, 405, "wrong_method", "POST"),
        ("GET", "/nothing", None, 404, "not_found", "/openapi.json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_its_cause_and_changes_nothing(
    taught, method, path, body, status, reason, cause
):
    before = taught.post("/predict", GOOD)
    found, error = taught.request(method, path, body)
    assert (found, error["reason"]) == (status, reason)
    assert cause in error["error"]
    assert_described("POST", "/predict", found, error)
    assert taught.post("/predict", GOOD) == before


def test_every_answer_is_as_the_description_says(taught, serve):
    for server in taught, serve():
        assert server.get("/openapi.json") == OPENAPI
        for path, methods in OPENAPI["paths"].items():
            if "get" in methods:
                answer = server.get(path)
                if not isinstance(answer, bytes):
                    assert_described("GET", path, 200, answer)
        for body in GOOD, [GOOD]:
            assert_described("POST", "/predict", 200, server.post("/predict?explain=1", body))
    assert_described("POST", "/learn", 200, server.post("/learn", GOOD))
    assert_described("PATCH", "/settings", 200, server.patch("/settings", {"alpha": "auto"}))


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"Origin": "https://shop.example"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Host": "shop.example:8470", "Origin": "http://shop.example:8470"}, "foreign_host"),
        ({"Host": "127.0.0.1.shop.example"}, "foreign_host"),
        ({"Host": "localhost.shop.example"}, "foreign_host"),
    ],
)
def test_another_sites_page_can_neither_teach_nor_read(taught, headers, reason):
    for request in ("POST", "/learn", GOOD), ("GET", "/model", None), ("GET", "/", None):
        status, error = taught.request(*request, headers)
        assert (status, error["reason"]) == (403, reason)


@pytest.mark.parametrize("host", ["localhost:8470", "LOCALHOST", "[::1]:8470", "127.0.0.1"])
def test_its_own_page_may_ask(taught, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert taught.request("POST", "/predict", GOOD, headers)[0] == 200


def test_a_token_guards_all_but_the_page_and_the_probes(serve, tmp_path):
    (tmp_path / "token").write_text("opensesame\n")
    server = serve("--token-file", tmp_path / "token", "--log-level", "debug")
    for path, methods in OPENAPI["paths"].items():
        for method, operation in methods.items():
            body = {} if method == "patch" else GOOD
            for given in "", "Bearer opensesam", "Basic opensesame", "bearer opensesame":
                headers = {"Authorization": given, "Host": "spam.example"}
                status, _ = server.request(method.upper(), path, body, headers)
                is_open = operation.get("security") == [] or given == "bearer opensesame"
                assert status == (200 if is_open else 401), (path, given)
    assert "opensesam" not in server.log


def test_it_does_not_listen_beyond_loopback_without_a_token(tmp_path):
    result = run_command("serve", "--http", "0.0.0.0:0", cwd=tmp_path)
    assert "needs a token" in only_error(result)
    assert not list(tmp_path.iterdir())


def test_a_taken_port_is_named(taught, tmp_path):
    result = run_command("serve", "--http", f"127.0.0.1:{taught.http_port}", cwd=tmp_path)
    assert "Choose another --http" in only_error(result)


def test_a_body_past_the_limit_is_refused_before_it_is_sent(taught):
    length = {"Content-Length": str(limits.MAX_BODY_BYTES + 1)}
    assert taught.request("POST", "/predict", b"", length)[0] == 413
    chunks = (b" " * 2**20 for _ in range(limits.MAX_BODY_BYTES // 2**20 + 1))
    assert taught.request("POST", "/predict", chunks)[0] == 413


def test_endless_headers_are_refused(taught):
    with socket.create_connection(("127.0.0.1", taught.http_port), 20) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nX: ".ljust(2**16 + 1, b"x"))
        assert client.recv(100).startswith(b"HTTP/1.1 431")


def test_the_limit_on_headers_is_not_spent_by_earlier_requests(taught):
    connection = http.client.HTTPConnection("127.0.0.1", taught.http_port, timeout=20)
    with contextlib.closing(connection):
        for size in [5000] * 30 + [2**16 - 20] * 2:
            connection.request("POST", "/predict", json.dumps({"text": "w" * size}))
            response = connection.getresponse()
            assert response.status == 200 and "prediction" in json.load(response)


def test_settings_apply_at_once_and_null_resets_one(serve):
    server, model = serve("--model", "multinomial", "--alpha", 2), MultinomialNB(alpha=0.25)
    server.post("/learn", LABELS)
    model.learn_many([row["text"] for row in LABELS], [row["label"] for row in LABELS])
    assert server.patch("/settings", {"alpha": 0.25})["alpha"] == 0.25
    found = server.post("/predict", {"text": "w1 w99 only3"})["probabilities"]
    assert found == pytest.approx(model.predict_proba_one("w1 w99 only3"), rel=1e-9)
    expected = {"alpha": 2, "min_count": "auto", "prior": "learned"}
    assert server.patch("/settings", {"alpha": None, "min_count": "auto"}) == expected
    assert server.get("/settings") == expected


def test_raw_mail_is_learned_corrected_and_forgotten_as_by_the_library(serve):
    server, model = serve("--log-level", "debug"), SpamFilter()
    # As Latin-1 in JSON, this would be taken for text that is yet to be encoded.
    broken = b"Content-Type: text/plain; charset=utf-8\n\nsecretword caf\xc3\xa9 \xff\xfe"
    other = b"Subject: lunch\n\nsecretword at noon"
    for mail, label in (other, "ham"), (broken, "ham"), (broken, "spam"), (broken, "spam"):
        assert server.request("POST", f"/learn?label={label}", mail, MAIL)[0] == 200
        model.learn_one(mail, label)
    for n_learned in 2, 1, 1:
        answer = server.request("POST", "/predict", broken, MAIL)[1]
        assert answer["probabilities"] == pytest.approx(model.predict_proba_one(broken), rel=1e-9)
        assert answer["model"]["learned"] == n_learned
        assert server.request("POST", "/learn?label=forget", broken, MAIL)[0] == 200
        model.forget_one(broken)
    assert server.get("/traffic")["labels"] == 7
    assert server.metrics()["streamnb_learned_events"] == 1
    assert "secretword" not in server.log


def test_the_field_options_say_how_requests_are_written(serve):
    server = serve("--model", "gaussian", "--features-field", "tx.values", "--label-field", "kind")
    rows, model = [(1.0, "a"), (2.0, "a"), (4.0, "b"), (7.0, "b")], GaussianNB()
    for x, y in rows:
        server.post("/learn", {"tx": {"values": {"x": x}}, "kind": y})
        model.learn_one({"x": x}, y)
    found = server.post("/predict", {"tx": {"values": {"x": 3}}})["probabilities"]
    assert found == pytest.approx(model.predict_proba_one({"x": 3}), rel=1e-9)


def test_requests_sent_in_a_row_and_in_pieces_are_answered_in_order(taught):
    """Small predictions take a short cut, which must keep its place among the other requests."""
    rng = random.Random(1)
    for _ in range(20):
        data, expected = b"", []
        for number in range(12):
            message = {"id": number, "text": rng.choice(["w1", "w1", "w1 " * 30_000, None])}
            body = json.dumps(rng.choice([message, message, [message]])).encode()
            head = "POST /predict HTTP/1.1\r\nHost: localhost\r\n" + "Connection: close\r\n" * (
                number == 11
            )
            data += f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
            expected.append(number if message["text"] else None)
        with socket.create_connection(("127.0.0.1", taught.http_port), 20) as client:
            for start, stop in itertools.pairwise(
                [0, *sorted(rng.sample(range(len(data)), 5)), None]
            ):
                client.sendall(data[start:stop])
            answers = client.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
        found = [re.search(rb'"id":(\d+)', answer) for answer in answers]
        assert [each and int(each[1]) for each in found] == expected
