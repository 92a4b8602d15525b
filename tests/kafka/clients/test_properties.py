"""Client properties from files, -X and Python. test_security.py takes some to a broker."""

import re
import socket
import sys
import traceback
from pathlib import Path

import confluent_kafka
import pytest

from streamnb.consumers.cli.kafka_options import ConnectionOptions
from streamnb.consumers.errors import UserError
from streamnb.consumers.kafka import Connection, OAuth, Sasl, Tls
from streamnb.consumers.kafka.clients import confluent_net, kafka_python_net, property_rules
from tests.kafka.certificates import KEY_PASSWORD, write_certificates

SECURITY = "org.apache.kafka.common.security"
CONFLUENT_JAVA = f"""\
# Required connection configs for Kafka producer, consumer, and admin
bootstrap.servers=pkc.example:9092
security.protocol=SASL_SSL
sasl.jaas.config={SECURITY}.plain.PlainLoginModule required username='KEY' password='a/b+secret';
sasl.mechanism=PLAIN
client.dns.lookup=use_all_dns_ips

! Best practice for higher availability
session.timeout.ms=45000
acks=all

schema.registry.url=https://psrc.example
basic.auth.credentials.source=USER_INFO
basic.auth.user.info=KEY:registry-secret
"""
EVENT_HUBS = f"""\
bootstrap.servers = space.example:9093
security.protocol = SASL_SSL
sasl.mechanism : PLAIN
sasl.jaas.config={SECURITY}.plain.PlainLoginModule required \\
    username="$ConnectionString" \\
    password="Endpoint=sb://space.example/;SharedAccessKeyName=a;SharedAccessKey=b=";
request.timeout.ms=60000
"""


@pytest.fixture
def connect(tmp_path, monkeypatch):
    """The connection that a command makes of a file's text, -X and other options."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def connect(text="", *properties, encoding="utf-8", **options):
        (file := tmp_path / "client.properties").write_bytes(text.encode(encoding))
        given = ConnectionOptions(client_config=file, client_property=list(properties), **options)
        return given.connection()

    return connect


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", " \r\n"])
def test_confluent_cloud_for_java(connect, caplog, encoding, newline):
    connection = connect(CONFLUENT_JAVA.replace("\n", newline), encoding=encoding)
    assert (connection.bootstrap, connection.tls) == ("pkc.example:9092", Tls())
    assert connection.sasl == Sasl("PLAIN", "KEY", "a/b+secret")
    assert connection.tuning["client.dns.lookup"] == "use_all_dns_ips"
    assert caplog.text.count("Ignoring schema.registry.url, basic.auth.credentials.source") == 1
    assert "secret" not in caplog.text + repr(connection)


def test_librdkafka_takes_a_backslash_as_it_is(connect):
    text = "security.protocol=sasl_ssl\nsasl.mechanisms=PLAIN\nsasl.username=KEY\n"
    connection = connect(text + "sasl.password=a\\b#=c\nssl.ca.location=probe\n")
    assert (connection.sasl, connection.tls) == (Sasl("PLAIN", "KEY", "a\\b#=c"), Tls())


def test_event_hubs(connect):
    password = "Endpoint=sb://space.example/;SharedAccessKeyName=a;SharedAccessKey=b="
    assert connect(EVENT_HUBS).sasl == Sasl("PLAIN", "$ConnectionString", password)


def test_pem_files_under_either_clients_names(connect, tmp_path):
    write_certificates(tmp_path)
    files = "ssl.ca.location=ca.pem\nssl.certificate.location=client.pem\n"
    files += f"ssl.key.location=client.key\nssl.key.password={KEY_PASSWORD}"
    expected = Tls(ca="ca.pem", cert="client.pem", key="client.key", key_password=KEY_PASSWORD)
    assert connect(files).tls == expected
    stores = "ssl.truststore.type=PEM\nssl.truststore.location=ca.pem\n"
    stores += "ssl.keystore.type=PEM\nssl.keystore.location=broker.pem"
    assert connect(stores).tls == Tls(ca="ca.pem", cert="broker.pem")
    assert connect(files, *stores.split()).tls.cert == "broker.pem"
    assert connect("ssl.truststore.location=a.jks", tls_ca=Path("ca.pem")).tls == Tls(ca="ca.pem")


def test_oauth_in_java_in_librdkafka_and_in_options(connect, monkeypatch):
    url, extensions = "https://idp.example/token", {"logicalCluster": "lkc", "identityPoolId": "p"}
    expected = OAuth(
        token_url=url, client_id="id", client_secret="s", scope="kafka", extensions=extensions
    )
    common = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"
    common += f"sasl.oauthbearer.token.endpoint.url={url}\n"
    java = f"""{common}
        sasl.login.callback.handler.class={SECURITY}.oauthbearer.OAuthBearerLoginCallbackHandler
        sasl.jaas.config={SECURITY}.oauthbearer.OAuthBearerLoginModule required \\
            clientId='id' clientSecret='s' scope='kafka' \\
            extension_logicalCluster='lkc' extension_identityPoolId='p' ;
    """
    listed = "logicalCluster=lkc, identityPoolId=p"
    own = "method=oidc", "client.id=id", "client.secret=s", "scope=kafka", f"extensions={listed}"
    librdkafka = common + "".join(f"sasl.oauthbearer.{line}\n" for line in own)
    assert connect(java).sasl == connect(librdkafka).sasl == expected
    monkeypatch.setenv("STREAMNB_SASL_CLIENT_SECRET", "s")
    options = {"sasl_client_id": "id", "sasl_scope": "kafka", "sasl_extensions": listed}
    assert connect(sasl_token_url=url, **options).sasl == expected


def test_msk_with_iam_needs_a_provider(connect):
    text = """security.protocol=SASL_SSL
        sasl.mechanism=AWS_MSK_IAM
        sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;
        sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler
    """
    with pytest.raises(UserError, match="--sasl-token-provider"):
        connect(text)
    connection = connect(text, sasl_token_provider="time:time")
    assert (connection.sasl, connection.tls) == (OAuth(provider="time:time"), Tls())


def test_options_win_over_x_and_x_over_the_file(connect, monkeypatch):
    extra = "bootstrap.servers=SASL_SSL://x.example:1", "sasl.username=x", "sasl.mechanisms=PLAIN"
    connection = connect(CONFLUENT_JAVA, *extra)
    assert connection.bootstrap == "x.example:1"
    assert connection.sasl == Sasl("PLAIN", "x", "a/b+secret")
    monkeypatch.setenv("STREAMNB_SASL_PASSWORD", " own ")
    connection = connect(CONFLUENT_JAVA, *extra, bootstrap="localhost:9092", sasl_username="flag")
    assert (connection.bootstrap, connection.security_protocol) == ("localhost:9092", "SASL_SSL")
    assert connection.sasl == Sasl("PLAIN", "flag", " own ")
    assert connect() == Connection()
    assert connect(CONFLUENT_JAVA, "security.protocol=PLAINTEXT").security_protocol == "PLAINTEXT"
    assert connect("security.protocol=PLAINTEXT", tls=True).security_protocol == "SSL"


def test_in_python(tmp_path):
    (file := tmp_path / "client.properties").write_text(EVENT_HUBS)
    more = {"linger.ms": 20, "enable.idempotence": True, "request.timeout.ms": 20_000}
    connection = Connection.from_properties(file, more, client="confluent").with_short_timeout()
    assert (connection.client, connection.sasl.username) == ("confluent", "$ConnectionString")
    assert connection.tuning == {"linger.ms": 20, "request.timeout.ms": 20_000}
    assert hash(connection)
    with pytest.raises(UserError, match="acks can only be all"):
        Connection(tuning={"acks": 1})
    with pytest.raises(UserError, match=r"Cannot read .*missing: No such file"):
        Connection.from_properties(tmp_path / "missing")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("acks=1", "acks can only be all: an answer could be lost"),
        ("request.required.acks=0", "request.required.acks can only be all"),
        ("enable.auto.commit=true\nenable.idempotence=false", "be false: .* can only be true"),
        ("isolation.level=read_uncommitted", "can only be read_committed"),
        ("auto.offset.reset=latest", "can only be earliest"),
        ("transactional.id=hunter2", "transactional.id cannot be set"),
        ("group.id=hunter2", "use --group"),
        ("fetch.max.bytes=1", "bounds the worker's memory"),
        ("ssl.endpoint.identification.algorithm=", "always checked"),
        ("ssl.truststore.location=a.jks\nssl.truststore.password=hunter2", "keytool"),
        ("ssl.key.pem=hunter2", "save it as a PEM file"),
        ("sasl.pasword=hunter2", r"sasl.pasword is unknown .*did you mean sasl.password\?"),
        ("linger.ms=hunter2", "linger.ms must be a whole number from 0 to 1000"),
        ("compression.type=hunter2", "must be one of none, gzip"),
        ("security.protocol=hunter2", "security.protocol must be one of"),
        ("sasl.mechanism=PLAIN", "SASL needs security.protocol"),
        ("security.protocol=SASL_SSL", "SASL needs --sasl-mechanism"),
        ("security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI", "mechanism must be one of"),
        ("security.protocol=SASL_SSL\nsasl.login.callback.handler.class=a.B", "a Java class"),
        ('sasl.jaas.config=PlainLoginModule required password="hunter2', "must be like"),
        ("sasl.jaas.config=PlainLoginModule required hunter2=x;", "has an option other than"),
        ("sasl.jaas.config=Krb5LoginModule required;", "must name one of"),
        ("sasl.password=a\nhunter2", "The name after sasl.password is not a property's"),
        ("ssl.key.password=\\uhunter2", "no escape"),
    ],
)
def test_a_refusal_says_why_and_quotes_no_value(connect, text, expected):
    with pytest.raises(UserError, match=expected) as raised:
        connect(text)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "name",
    [
        *("sasl.password", "sasl.jaas.config", "ssl.key.password", "basic.auth.user.info"),
        *("sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret"),
    ],
)
def test_x_takes_no_secret(connect, name):
    with pytest.raises(UserError, match=f"^-X takes no secret.* put {name} in the file") as raised:
        connect("", f"{name}=hunter2")
    assert "hunter2" not in str(raised.value)
    with pytest.raises(UserError, match=r"^-X takes KEY=VALUE$"):
        connect("", "hunter2")


def test_every_tuning_property_reaches_both_clients(closed_port):
    tuning = {
        "client.id": "fraud",
        "client.dns.lookup": "resolve_canonical_bootstrap_servers_only",
        "request.timeout.ms": 60_000,
        "connections.max.idle.ms": 180_000,
        "reconnect.backoff.ms": 70,
        "reconnect.backoff.max.ms": 7000,
        "socket.connection.setup.timeout.ms": 40_000,
        "metadata.max.age.ms": 180_000,
        "socket.keepalive.enable": "true",
        "compression.type": "zstd",
        "linger.ms": 20,
    }
    assert tuning.keys() == property_rules.TUNING.keys()
    connection = Connection.from_properties(tuning, bootstrap=f"127.0.0.1:{closed_port}")

    config = confluent_net.producer_config(connection, {"linger.ms": 5})
    confluent_kafka.Producer(config)  # which checks each name and value
    config["request.timeout.ms"] = config["socket.timeout.ms"]
    assert config["topic.metadata.refresh.interval.ms"] <= tuning["metadata.max.age.ms"]
    assert tuning.items() - config.items() == {("metadata.max.age.ms", 180_000)}

    config = kafka_python_net.producer_config(connection, linger_ms=1, delivery_timeout_ms=30_000)
    client = config["kafka_client"](**config, metadata_max_age_ms=300_000, socket_options=[])
    config |= client._manager.config
    client.close()
    assert config["socket_options"] == [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]
    del tuning["socket.keepalive.enable"]
    assert {name: config[name.replace(".", "_")] for name in tuning} == tuning


def test_the_docs_name_every_property_that_is_accepted():
    page = (Path(__file__).parents[3] / "docs/connecting.md").read_text()
    accepted = {*property_rules.CONNECTING, *property_rules.TUNING, *property_rules.FIXED}
    assert accepted - set(re.findall(r"`([a-z.]+)[`=]", page)) == set()
