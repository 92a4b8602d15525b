"""TLS, mutual TLS, SASL, OAuth and ACLs, against a broker that demands them."""

import logging
import ssl
import time

import pytest
from confluent_kafka import admin

from streamnb.consumers.kafka import Connection, OAuth, Sasl, Sender, Tls, WorkerError
from streamnb.consumers.kafka.clients.cluster import check_reachable
from tests.kafka.broker import Broker
from tests.kafka.certificates import KEY_PASSWORD, write_certificates
from tests.kafka.clients.token_server import (
    CLIENT_ID,
    CLIENT_SECRET,
    TOKEN_START,
    TokenServer,
    make_token,
)
from tests.kafka.processes import only_error, wait_for

both_clients = pytest.mark.both_clients

PASSWORD = "pass-secret"
ZSTD_MAGIC = bytes.fromhex("28b52ffd")
SCRAM = {
    "SCRAM-SHA-256": admin.ScramMechanism.SCRAM_SHA_256,
    "SCRAM-SHA-512": admin.ScramMechanism.SCRAM_SHA_512,
}
# As docs/operations.md lists them.
WORKER_ACLS = {
    "labels": ["READ", "DESCRIBE_CONFIGS"],
    "events": ["READ"],
    "control": ["READ", "DESCRIBE_CONFIGS"],
    "snapshots": ["READ", "WRITE", "DESCRIBE_CONFIGS"],
    "predictions": ["WRITE", "DESCRIBE_CONFIGS"],
    "errors": ["WRITE", "DESCRIBE_CONFIGS"],
    "group": ["READ"],
}
COMMAND_ACLS = {
    "status": {"labels": ["READ"], "events": ["DESCRIBE"], "control": ["READ"]},
    "set": {"control": ["WRITE", "DESCRIBE_CONFIGS"]},
    "rebuild": {
        "labels": ["READ"],
        **{role: ["READ", "WRITE", "DESCRIBE_CONFIGS"] for role in ("control", "snapshots")},
    },
    "send": {
        **{role: ["WRITE", "DESCRIBE_CONFIGS"] for role in ("labels", "events")},
        **{role: ["DESCRIBE"] for role in ("predictions", "errors", "control")},
    },
}


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    write_certificates(folder)
    return folder


@pytest.fixture(scope="module")
def broker(kafka_jars, certificates):
    """The tests administer it as ANONYMOUS. `trusted` may do anything, `limited` nothing yet."""
    listeners = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL"}
    listeners["OAUTH"] = "SASL_SSL"
    module = "org.apache.kafka.common.security"
    users = f'user_trusted="{PASSWORD}" user_limited="{PASSWORD}"'
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:trusted;User:CN=client",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates / "ca.pem",
        "listener.name.mtls.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(["PLAIN", *SCRAM]),
        "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
        # With this, a connection ends when its token expires, unless the client logs in again.
        "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 3_600_000,
        # A token that a loaded machine holds up gets a session of no length, and no refusal.
        "listener.name.oauth.oauthbearer.sasl.jaas.config": (
            f"{module}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorAllowableClockSkewMs="60000";'
        ),
    }
    for listener in "listener.name.sasl", "listener.name.sasltls":
        login = f"{module}.plain.PlainLoginModule required {users};"
        properties[f"{listener}.plain.sasl.jaas.config"] = login
        for mechanism in SCRAM:
            login = f"{module}.scram.ScramLoginModule required;"
            properties[f"{listener}.{mechanism.lower()}.sasl.jaas.config"] = login
    with Broker(properties=properties, listeners=listeners) as running:
        client = admin.AdminClient({"bootstrap.servers": running.address})
        for mechanism in SCRAM.values():
            info = admin.ScramCredentialInfo(mechanism, 4096)
            user = admin.UserScramCredentialUpsertion("trusted", info, PASSWORD.encode())
            client.alter_user_scram_credentials([user])["trusted"].result()
        yield running


def via(broker, listener):
    return "-b", f"127.0.0.1:{broker.ports[listener]}"


def login(user, mechanism="PLAIN"):
    return "--sasl-mechanism", mechanism, "--sasl-username", user


def assert_works(stream, *flags, env=None):
    worker = stream.run(*flags, env=env)
    stream.send_labels(3000)
    stream.assert_nothing_lost()
    shown = stream.succeed("status", *flags, env=env)
    worker.stop()
    assert "Saved a snapshot" in worker.log
    assert "secret" not in worker.log + shown.stdout + shown.stderr


@both_clients
def test_tls(stream, broker, certificates):
    assert_works(stream, *via(broker, "TLS"), "--tls-ca", certificates / "ca.pem")


def test_a_plain_authority_under_the_strict_defaults_of_python_3_13(
    broker, certificates, monkeypatch, tmp_path
):
    def strict_context(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def connect(host, folder, timeout):
        tls = Tls(ca=folder / "ca.pem")
        check_reachable(Connection(f"{host}:{broker.ports['TLS']}", tls=tls, timeout=timeout))

    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    connect("127.0.0.1", certificates, 30)
    with pytest.raises(WorkerError, match="mismatch"):
        connect("localhost", certificates, 2)
    write_certificates(tmp_path)
    with pytest.raises(WorkerError, match="certificate verify failed"):
        connect("127.0.0.1", tmp_path, 2)


@both_clients
def test_mutual_tls(stream, broker, certificates):
    files = {"ca": "ca.pem", "cert": "client.pem", "key": "client.key"}
    flags = [f"--tls-{option}={certificates / name}" for option, name in files.items()]
    env = {"STREAMNB_TLS_KEY_PASSWORD": KEY_PASSWORD}
    assert_works(stream, *via(broker, "MTLS"), *flags, env=env)
    assert "password" in only_error(stream.command("status", *via(broker, "MTLS"), *flags))


@both_clients
def test_sasl_plain_with_the_password_in_the_environment(stream, broker):
    env = {"STREAMNB_SASL_PASSWORD": PASSWORD, "STREAMNB_LOG_LEVEL": "debug"}
    assert_works(stream, *via(broker, "SASL"), *login("trusted"), env=env)


@both_clients
@pytest.mark.parametrize("mechanism", SCRAM)
def test_scram_over_tls_with_the_password_in_a_file(stream, broker, certificates, mechanism):
    (password := stream.folder / "password").write_text(f"{PASSWORD}\n")
    flags = *login("trusted", mechanism), "--sasl-password-file", password
    assert_works(stream, *via(broker, "SASLTLS"), "--tls-ca", certificates / "ca.pem", *flags)


def test_each_way_of_failing_to_connect_names_its_cause(stream, broker, certificates):
    def failure(*flags, **env):
        error = only_error(stream.command("run", *flags, "--connect-timeout", 3, env=env))
        assert "secret" not in error
        return error

    wrong = {"STREAMNB_SASL_PASSWORD": "wrong-secret"}
    trusting = "--tls-ca", certificates / "ca.pem"
    assert "refused the login" in failure(*via(broker, "SASL"), *login("trusted"), **wrong)
    assert "STREAMNB_SASL_PASSWORD" in failure(*via(broker, "SASL"), *login("trusted"))
    assert "expects TLS or SASL" in failure(*via(broker, "TLS"))
    assert "certificate verify failed" in failure(*via(broker, "TLS"), "--tls")
    assert "mismatch" in failure("-b", f"localhost:{broker.ports['TLS']}", *trusting)
    assert "Cannot reach" in failure(*via(broker, "MTLS"), *trusting)


@both_clients
def test_a_java_properties_file_with_tuning(stream, broker, certificates):
    (file := stream.folder / "client.properties").write_text(f"""
        # -b wins over this.
        bootstrap.servers={broker.address}
        security.protocol=SASL_SSL
        ssl.truststore.type=PEM
        ssl.truststore.location={certificates / "ca.pem"}
        sasl.mechanism=SCRAM-SHA-512
        sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\
            username="trusted" password="{PASSWORD}";
        acks=all
        session.timeout.ms=45000
        request.timeout.ms=60000
        connections.max.idle.ms=30000
        compression.type=none
    """)
    flags = "--client-config", file, "-X", "compression.type=zstd", "-X", "client.id=fraud"
    assert_works(stream, *via(broker, "SASLTLS"), *flags)
    segments = (broker.segments(stream.topics.predictions, number)[0] for number in range(6))
    assert any(ZSTD_MAGIC in segment.read_bytes() for segment in segments)


@pytest.fixture
def token_server():
    with TokenServer() as running:
        yield running


def oauth_flags(broker, certificates):
    return *via(broker, "OAUTH"), "--tls-ca", certificates / "ca.pem"


@both_clients
def test_a_worker_outlives_its_tokens_and_an_outage_of_their_endpoint(
    stream, broker, certificates, token_server
):
    def work_until(moment):
        wait_for(lambda: stream.send_labels(20) or time.time() > moment, "expiry", pause=0.2)

    token_server.lifetime = 4
    flags = "--sasl-token-url", token_server.url, "--sasl-client-id", CLIENT_ID
    flags += "--sasl-extensions", "logicalCluster=lkc-1", "--log-level", "debug"
    env = {"STREAMNB_SASL_CLIENT_SECRET": CLIENT_SECRET}
    worker = stream.run(*oauth_flags(broker, certificates), *flags, env=env)
    stream.ask(text="w1")  # by now every client has logged in
    work_until(token_server.expiries[-1] + 1)
    stream.ask(text="w1")

    token_server.is_away = True
    worker.wait_for_log("HTTP 503")
    work_until(token_server.expiries[-1] + 1)
    stream.send_events(20)
    token_server.lifetime, token_server.is_away = 3600, False
    stream.assert_nothing_lost()
    worker.stop()
    assert "secret" not in worker.log and TOKEN_START not in worker.log


def test_a_refused_client_or_token_is_one_line(stream, broker, certificates, token_server):
    def failure(secret):
        flags = "--sasl-token-url", token_server.url, "--sasl-client-id", CLIENT_ID
        env = {"STREAMNB_SASL_CLIENT_SECRET": secret}
        result = stream.command("run", *oauth_flags(broker, certificates), *flags, env=env)
        assert "-secret" not in result.stderr and TOKEN_START not in result.stderr
        return only_error(result)

    assert "refused the login (HTTP 401, invalid_client)" in failure("wrong-secret")
    token_server.script = [(200, {"access_token": make_token(1000), "expires_in": 3600})]
    assert "token's scope and extensions" in failure(CLIENT_SECRET)


def test_a_token_provider_in_the_working_directory(stream, broker, certificates):
    expires_at = time.time() + 3600
    source = f"def token():\n    return {make_token(expires_at)!r}, {expires_at * 1000}\n"
    (stream.folder / "signer.py").write_text(source)
    flags = *oauth_flags(broker, certificates), "--sasl-token-provider", "signer:token"
    options = {"cwd": stream.folder, "env": {"PYTHONSAFEPATH": "1"}}  # as a console script is
    stream.succeed("send", "-", *flags, input='{"text": "hello"}', **options)
    assert len(stream.records(stream.topics.events)) == 1


@both_clients
@pytest.mark.parametrize("listener", ["SASLTLS", "OAUTH"])
def test_a_program_that_logs_everything_logs_no_secret(
    stream, broker, certificates, client, listener, caplog
):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "kafka")
    expires_at = time.time() + 3600
    oauth = OAuth(provider=lambda: (make_token(expires_at), expires_at))
    sasl = oauth if listener == "OAUTH" else Sasl("PLAIN", "trusted", PASSWORD)
    tls = Tls(ca=certificates / "ca.pem")
    with Sender(Connection(via(broker, listener)[1], client, tls, sasl, 30), stream.topics):
        pass
    assert "Authenticated" in caplog.text
    assert PASSWORD not in caplog.text and TOKEN_START not in caplog.text


def test_secrets_stay_out_of_reprs():
    assert "secret" not in repr(Sasl("PLAIN", "user", "secret")) + repr(Tls(key_password="secret"))


def allow(stream, acls):
    bindings = [
        admin.AclBinding(
            "GROUP" if role == "group" else "TOPIC",
            getattr(stream.topics, role),
            *("LITERAL", "User:limited", "*", operation, "ALLOW"),
        )
        for role, operations in acls.items()
        for operation in operations
    ]
    for created in stream.admin.create_acls(bindings).values():
        created.result()
    anything = admin.AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
    wait_for(lambda: set(bindings) <= set(stream.admin.describe_acls(anything).result()), "ACLs")


def start_limited(stream, broker):
    env = {"STREAMNB_SASL_PASSWORD": PASSWORD}
    return stream.start(*via(broker, "SASL"), *login("limited"), env=env)


def create_topics(stream):
    for name, spec in stream.topics.specs(None).items():
        stream.create(name, spec.partitions, **spec.config)


@both_clients
def test_the_documented_acls_are_enough_once_the_topics_exist(stream, broker):
    allow(stream, WORKER_ACLS)
    error = start_limited(stream, broker).error()
    assert f"{stream.topics.snapshots} (partitions=1, cleanup.policy=compact" in error
    assert f"{stream.topics.labels} (partitions=1, cleanup.policy=delete, retention.ms=-1" in error

    create_topics(stream)
    worker = start_limited(stream, broker).wait_until_ready()
    stream.send_labels(100)
    stream.send(stream.topics.events, [{"text": "w1"}, {}])
    stream.assert_nothing_lost()
    worker.stop()
    assert "Saved a snapshot" in worker.log


@both_clients
@pytest.mark.parametrize(
    "changed",
    [
        {"predictions": ["DESCRIBE_CONFIGS"]},
        {"labels": ["DESCRIBE", "DESCRIBE_CONFIGS"]},
        {"snapshots": ["READ", "WRITE"]},
        {"group": ["DESCRIBE"]},
    ],
    ids=lambda changed: next(iter(changed)),
)
def test_a_missing_acl_stops_the_worker_and_commits_nothing(stream, broker, changed):
    create_topics(stream)
    stream.send_labels(10)
    allow(stream, WORKER_ACLS | changed)
    assert "denied access" in start_limited(stream, broker).error()
    assert not stream.committed().get((stream.topics.labels, 0))


@pytest.mark.parametrize(
    "command", [["status"], ["set", "--alpha", 2], ["send", "-"], ["rebuild"]], ids=str
)
def test_the_documented_acls_are_enough_for_each_command(stream, broker, command):
    stream.run()
    stream.send_labels(10)
    stream.settle()
    allow(stream, {"snapshots": ["READ"], "group": ["DESCRIBE"]} | COMMAND_ACLS[command[0]])
    flags, env = [*via(broker, "SASL"), *login("limited")], {"STREAMNB_SASL_PASSWORD": PASSWORD}
    stream.succeed(*command, *flags, env=env, input='{"text": "hello"}')


def test_status_goes_on_without_the_topics_that_it_may_not_read(stream, broker):
    stream.run()
    stream.send_labels(10)
    stream.send(stream.topics.events, [{}])
    stream.settle()
    # One topic is hidden, one can be seen but not read, and one is read after that.
    acls = {"snapshots": ["READ"], "group": ["DESCRIBE"], "predictions": ["DESCRIBE"]}
    allow(stream, acls | COMMAND_ACLS["status"])
    flags, env = [*via(broker, "SASL"), *login("limited")], {"STREAMNB_SASL_PASSWORD": PASSWORD}
    topics, shown = stream.topics, stream.succeed("status", *flags, env=env).stdout
    assert f"{topics.predictions}, {topics.errors}, {topics.events} could not be read" in shown
    allow(stream, {"errors": ["READ"]})
    assert "no_text 1" in stream.succeed("status", *flags, env=env).stdout
    assert "no_text" in stream.succeed("tail", "--errors", "--no-follow", *flags, env=env).stdout


def test_the_documented_acls_are_enough_for_a_server(stream, broker, serve):
    stream.run()
    for command in "status", "set", "send":
        allow(stream, COMMAND_ACLS[command])
    allow(stream, {"snapshots": ["READ", "DESCRIBE_CONFIGS"], "group": ["DESCRIBE"]})
    flags = *stream.flags, *via(broker, "SASL"), *login("limited")
    server = serve(*flags, env={"STREAMNB_SASL_PASSWORD": PASSWORD})
    server.post("/learn", {"text": "w1", "label": "ham"})
    assert server.patch("/settings", {"alpha": 2})["alpha"] == 2
    wait_for(lambda: server.get("/status")["learned"] == 1, "the label")
