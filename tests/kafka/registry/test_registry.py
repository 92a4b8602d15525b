"""`Registry` against a real registry, on bytes from Confluent's serializers."""

import base64
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from cachetools import TTLCache
from confluent_kafka.schema_registry import Schema, SchemaReference

from streamnb.consumers.errors import Unavailable, UserError
from streamnb.consumers.records.formats import registry as registry_module
from streamnb.consumers.records.formats.registry import Registry, client
from streamnb.consumers.records.formats.registry.client import PREFIX
from streamnb.consumers.records.message import Reason
from tests.kafka.certificates import write_certificates
from tests.kafka.registry.proxy import HANG_UP, SILENCE, Proxy
from tests.kafka.registry.writers import message_class, record

pytestmark = pytest.mark.slow

SECRET = "s3cret:é"
BASIC = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()


def framed(id, payload=b""):
    return b"\0" + id.to_bytes(4) + payload


@pytest.fixture(autouse=True)
def _patience(monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", 120)


@pytest.fixture
def registry(proxy):
    return Registry(proxy.url)


@pytest.fixture(scope="module")
def value(writers):
    return writers.avro(record("One", a="int"), "one")({"a": 1})


def test_avro_references_are_followed(registry, writers):
    colour = writers.reference("x.Colour", {"type": "enum", "name": "x.Colour", "symbols": ["RED"]})
    coat = writers.reference("x.Coat", record("x.Coat", colour="x.Colour", size="float"), [colour])
    write = writers.avro(record("x.Order", coat="x.Coat", hat="x.Colour"), None, [coat, colour])
    order = {"coat": {"colour": "RED", "size": 0.1}, "hat": "RED"}
    assert registry.parse(write(order)) == order


def test_protobuf_references_and_message_indexes_are_followed(registry, writers):
    place = 'syntax = "proto3"; package geo; message Place { string city = 1; }'
    text = """syntax = "proto3"; import "place.proto"; import "google/protobuf/timestamp.proto";
        message First { int32 a = 1; }
        message Second {
          message Other { bool b = 1; }
          message Inner { geo.Place place = 1; google.protobuf.Timestamp at = 2; }
          map<string, int32> counts = 1;
          oneof either { int32 number = 2; string word = 3; }
        }"""
    at = "1970-01-02T00:00:00Z"
    for name, written, read in [
        ("First", {}, {"a": 0}),
        ("Second", {"counts": {"x": 2}, "word": ""}, {"number": None}),
        ("Second.Inner", {"place": {"city": "Pune"}, "at": {"seconds": 86400}}, {"at": at}),
    ]:
        write = writers.protobuf(message_class(text, name, {"place.proto": place}))
        assert registry.parse(write(written)) == written | read


def test_protobuf_that_was_registered_as_text(registry, writers):
    place = 'syntax = "proto3"; package geo; message Place { string city = 1; }'
    text = """syntax = "proto3"; import "place.proto";
        message Visit {
          geo.Place place = 1;
          repeated CountsEntry counts = 2;
          message CountsEntry { option map_entry = true; string key = 1; int32 value = 2; }
        }"""
    writers.client.register_schema("place", Schema(place, "PROTOBUF"))
    references = [SchemaReference("place.proto", "place", 1)]
    id = writers.client.register_schema("visit", Schema(text, "PROTOBUF", references))
    assert "message Visit" in registry._client.schema(id).text
    visit = {"place": {"city": "Pune"}, "counts": {"a": 1}}
    payload = message_class(text, "Visit", {"place.proto": place})(**visit).SerializeToString()
    assert registry.parse(framed(id, b"\0" + payload)) == visit


@pytest.mark.parametrize("schema, key", [("string", "k1"), ("long", -7)])
def test_a_key_may_be_a_primitive(registry, writers, schema, key):
    assert registry.parse(writers.avro({"type": schema})(key)) == key


def test_threads_share_one_request_for_a_schema(registry, proxy, value):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(registry.parse, [value] * 200)) == [{"a": 1}] * 200
    assert len(proxy.requests) == 1


def test_subjects(registry, proxy, value):
    assert (registry.has_subject("one"), registry.has_subject("another")) == (True, False)
    proxy.fault = 404, b"<html>"
    with pytest.raises(Unavailable, match="404"):
        registry.has_subject("one")


def test_an_unknown_id_is_remembered_only_briefly(registry, proxy, value):
    now, unknown = 0, registry._unknown
    registry._unknown = TTLCache(unknown.maxsize, unknown.ttl, lambda: now)
    for _ in range(20):
        refusal = registry.parse(framed(999_999))
        assert (refusal.reason, "999999" in refusal.detail) == (Reason.UNDECODABLE, True)
    assert len(proxy.requests) == 1

    proxy.fault = 404, b'{"error_code": 40403}'
    assert registry.parse(value).reason == Reason.UNDECODABLE
    proxy.fault, now = None, 2
    assert registry.parse(value) == {"a": 1}


def test_what_is_remembered_has_a_bound(proxy, monkeypatch):
    monkeypatch.setattr(registry_module, "_MAX_SCHEMAS", 3)
    monkeypatch.setattr(registry_module, "_MAX_UNKNOWN_IDS", 3)
    registry, proxy.fault = Registry(proxy.url), (200, json.dumps({"schema": '"int"'}).encode())
    assert [registry.parse(framed(id, b"\2")) for id in range(10)] == [1] * 10
    proxy.fault = 404, b'{"error_code": 40403}'
    assert {registry.parse(framed(id)).reason for id in range(10, 20)} == {Reason.UNDECODABLE}
    assert (len(registry._decoders), len(registry._unknown) <= 3) == (3, True)


@pytest.mark.parametrize("bad", [b"", b"\0\0\0", b"\1\0\0\0\1a", framed(2**31)])
def test_what_has_no_schema_id_costs_no_request(registry, proxy, bad):
    assert (registry.parse(bad).reason, proxy.requests) == (Reason.UNDECODABLE, [])


@pytest.mark.parametrize(
    "fault, cause",
    [
        (HANG_UP, "does not answer"),
        ((500, b'{"error_code": 50001}'), "HTTP 500"),
        ((503, b""), "HTTP 503"),
        ((429, b"slow down"), "HTTP 429"),
        ((403, b"{}"), "needs a login"),
        ((302, b""), "HTTP 302; check the URL"),
        ((404, b"<html>"), "HTTP 404; check the URL"),
        ((404, b'{"error_code": 404}'), "HTTP 404; check the URL"),
        ((200, b"<html>"), "not a schema registry's"),
        ((200, b"{}"), "not a schema registry's"),
        ((200, b""), "not a schema registry's"),
    ],
)
def test_a_failure_that_may_pass_refuses_nothing(registry, proxy, value, fault, cause):
    proxy.fault = fault
    with pytest.raises(Unavailable, match=cause):
        registry.parse(value)
    proxy.fault = None
    assert registry.parse(value) == {"a": 1}


def test_a_registry_that_is_silent_absent_or_elsewhere(
    proxy, apicurio, closed_port, value, monkeypatch
):
    with pytest.raises(Unavailable, match="check the URL"):
        Registry(apicurio.url + "/wrong").parse(value)
    with pytest.raises(Unavailable, match=f"{closed_port} does not answer"):
        Registry(f"http://127.0.0.1:{closed_port}").parse(value)
    assert Registry(f"http://127.0.0.1:{closed_port},{proxy.url}").parse(value) == {"a": 1}
    monkeypatch.setattr(client, "TIMEOUT", 0.1)
    proxy.fault = SILENCE
    with pytest.raises(Unavailable, match="Timeout"):
        Registry(proxy.url).parse(value)


@pytest.mark.parametrize(
    "login, header",
    [({"USERNAME": "ann", "PASSWORD": SECRET}, BASIC), ({"TOKEN": "s3cret\n"}, "Bearer s3cret")],
)
def test_a_login(proxy, value, monkeypatch, caplog, login, header):
    caplog.set_level("DEBUG")
    proxy.login = header
    with pytest.raises(Unavailable, match=f"needs a login.*{PREFIX}USERNAME"):
        Registry(proxy.url).parse(value)
    for name, setting in login.items():
        monkeypatch.setenv(PREFIX + name, setting)
    assert Registry(proxy.url).parse(value) == {"a": 1}
    proxy.login = "another"
    with pytest.raises(Unavailable, match="refused the login") as refused:
        Registry(proxy.url).parse(value)
    told = f"{refused.value} {refused.value.__context__} {caplog.text}"
    assert "s3cret" not in told and header not in told


def test_a_password_file_is_read_again_after_a_refusal(proxy, value, monkeypatch, tmp_path):
    proxy.login, file = BASIC, tmp_path / "password"
    monkeypatch.setenv(PREFIX + "USERNAME", "ann")
    monkeypatch.setenv(PREFIX + "PASSWORD_FILE", str(file))
    registry = Registry(proxy.url)
    with pytest.raises(Unavailable, match="PASSWORD_FILE cannot be read: No such file"):
        registry.parse(value)
    file.write_text("old\n")
    with pytest.raises(Unavailable, match="refused the login"):
        registry.parse(value)
    file.write_text(SECRET + "\n", "utf-8")
    assert registry.parse(value) == {"a": 1}


def test_tls(apicurio, value, monkeypatch, tmp_path):
    write_certificates(tmp_path)
    with Proxy(apicurio.url, tmp_path / "broker.pem") as proxy:
        with pytest.raises(Unavailable, match=f"{PREFIX}CA names"):
            Registry(proxy.url).parse(value)
        monkeypatch.setenv(PREFIX + "CA", str(tmp_path / "client.key"))
        with pytest.raises(Unavailable, match="CA cannot be read"):
            Registry(proxy.url).parse(value)
        monkeypatch.setenv(PREFIX + "CA", str(tmp_path / "ca.pem"))
        assert Registry(proxy.url).parse(value) == {"a": 1}


@pytest.mark.parametrize(
    "url",
    [
        *["", "127.0.0.1:8081", "mock://a", "http://", "http://127.0.0.1:port", "http://[::1"],
        *["http://ann:s3cret@127.0.0.1", "http://127.0.0.1?key=s3cret", "http://127.0.0.1,"],
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(UserError, match="URL") as refused:
        Registry(url)
    assert "s3cret" not in str(refused.value)


@pytest.mark.parametrize(
    "names", ["USERNAME", "PASSWORD", "USERNAME PASSWORD TOKEN", "TOKEN"], ids=str
)
def test_a_login_that_cannot_work_is_refused(monkeypatch, names):
    for name in names.split():
        monkeypatch.setenv(PREFIX + name, "s3cret\ns3cret")
    with pytest.raises(UserError, match=PREFIX) as refused:
        Registry("http://127.0.0.1")
    assert "s3cret" not in str(refused.value)


def test_without_the_extra_the_error_names_it():
    script = """import sys
sys.modules["fastavro"] = None
from streamnb.consumers.records.formats.registry import Registry
Registry("http://127.0.0.1")"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "UserError: a schema registry needs `pip install 'streamnb[registry]'`" in result.stderr
