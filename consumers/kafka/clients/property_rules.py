"""What becomes of each of Kafka's client properties. No message quotes a value."""

import difflib
import re
from collections.abc import Callable, Mapping

from streamnb.consumers.errors import WorkerError

ALIASES = {
    "metadata.broker.list": "bootstrap.servers",
    "sasl.mechanisms": "sasl.mechanism",
    "sasl.oauthbearer.client.credentials.client.id": "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.credentials.client.secret": "sasl.oauthbearer.client.secret",
    "socket.timeout.ms": "request.timeout.ms",
    "queue.buffering.max.ms": "linger.ms",
    "compression.codec": "compression.type",
    "request.required.acks": "acks",
    "max.in.flight": "max.in.flight.requests.per.connection",
    "message.max.bytes": "max.request.size",
    "message.timeout.ms": "delivery.timeout.ms",
    "message.send.max.retries": "retries",
}

# Which brokers, and how to log in.
CONNECTING = {
    "bootstrap.servers",
    "security.protocol",
    *("ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "ssl.key.password"),
    *("ssl.truststore.type", "ssl.truststore.location", "ssl.truststore.password"),
    *("ssl.keystore.type", "ssl.keystore.location", "ssl.keystore.password"),
    *("sasl.mechanism", "sasl.username", "sasl.password", "sasl.jaas.config"),
    *("sasl.login.callback.handler.class", "sasl.client.callback.handler.class"),
    *("sasl.oauthbearer.client.id", "sasl.oauthbearer.client.secret", "sasl.oauthbearer.scope"),
    *("sasl.oauthbearer.token.endpoint.url", "sasl.oauthbearer.extensions", "https.ca.location"),
}

_READERS: dict[type, Callable[[str], int | str]] = {range: int, tuple: str.lower}
_HOUR = 3_600_000
# Passed on to the clients, with the values that both can take.
TUNING: dict[str, range | tuple[str, ...] | type[str]] = {
    "client.id": str,
    "client.dns.lookup": ("use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"),
    "request.timeout.ms": range(1000, 300_001),
    "connections.max.idle.ms": range(1000, 24 * _HOUR + 1),
    "metadata.max.age.ms": range(3000, 24 * _HOUR + 1),
    "reconnect.backoff.ms": range(1, _HOUR + 1),
    "reconnect.backoff.max.ms": range(1, _HOUR + 1),
    "socket.connection.setup.timeout.ms": range(1000, _HOUR + 1),
    "socket.keepalive.enable": ("true", "false"),
    "compression.type": ("none", "gzip", "snappy", "lz4", "zstd"),
    "linger.ms": range(1001),
}

_CHECKED = "the broker's certificate and host name are always checked"
_TLS_VERSION = "TLS 1.2 or later is negotiated"
# Accepted with the values that say what is done anyway.
FIXED = {
    "acks": (("all", "-1"), "an answer could be lost after its input is committed"),
    "enable.idempotence": (("true",), "retries could repeat or reorder records"),
    "max.in.flight.requests.per.connection": (("5",), "idempotence allows no more"),
    "enable.auto.commit": (("false",), "an input could be committed before it is answered"),
    "isolation.level": (("read_committed",), "labels of aborted transactions would be learned"),
    "auto.offset.reset": (("earliest", "smallest", "beginning"), "labels would be skipped"),
    "allow.auto.create.topics": (("false",), "a broker's default retention would lose the model"),
    "check.crcs": (("true",), "damaged records would be learned"),
    "group.protocol": (("classic",), "kafka-python has no other"),
    "ssl.endpoint.identification.algorithm": (("https",), _CHECKED),
    "enable.ssl.certificate.verification": (("true",), _CHECKED),
    "ssl.protocol": (("TLSv1.2", "TLSv1.3", "TLS"), _TLS_VERSION),
    "ssl.enabled.protocols": (("TLSv1.2,TLSv1.3", "TLSv1.3,TLSv1.2", "TLSv1.2"), _TLS_VERSION),
    "sasl.oauthbearer.method": (("oidc",), "other tokens come from --sasl-token-provider"),
    "sasl.oauthbearer.grant.type": (("client_credentials",), "other grants need a token provider"),
    "sasl.oauthbearer.header.urlencode": (("false",), "the id and secret are sent as they are"),
}

# By pattern. They are common in a file that other programs read too, and do no harm.
IGNORED = {
    r"(key|value)\.(de)?serializer": "--value-format says how records are read",
    r"(schema\.registry|basic\.auth|bearer\.auth)\..+": (
        "the registry is set by --schema-registry, and its login by STREAMNB_SCHEMA_REGISTRY_*"
    ),
    r"session\.timeout\.ms": "--session-timeout sets it",
    r"heartbeat\.interval\.ms|max\.poll\.interval\.ms": "the worker paces itself",
    r"retries|retry\.backoff(\.max)?\.ms|(delivery|default\.api)\.timeout\.ms": (
        "a worker tries again until Kafka answers"
    ),
    r"metadata\.max\.idle\.ms": "a producer keeps the metadata of its few topics",
}

# By pattern.
REFUSED = {
    r"group\.id": "a group that is shared with another program would lose inputs; use --group",
    r"group\.instance\.id|partition\.assignment\.strategy": "all workers must join alike",
    r"transaction(al)?\..+": "--exactly-once manages transactions",
    r"enable\.auto\.offset\.store|auto\.commit\..+": "inputs are committed once they are answered",
    r"(max\.partition\.)?fetch\..+|max\.poll\.records|queued\..+|queue\.buffering\..+"
    r"|buffer\.memory|batch\..+|receive\.message\.max\.bytes": "it bounds the worker's memory",
    r"max\.request\.size": "the limit is each topic's max.message.bytes, up to 1 MiB",
    r"partitioner(\..+)?": "an answer's partition follows from its input",
    r"client\.rack": "records are read from leaders only",
    r"ssl\.(ca|certificate|key)\.pem|ssl\.truststore\.certificates"
    r"|ssl\.keystore\.(key|certificate\.chain)": (
        "save it as a PEM file, for ssl.ca.location, ssl.certificate.location or ssl.key.location"
    ),
    r"sasl\.kerberos\..+": "Kerberos is not supported",
    r"(interceptor\.classes|metric\.reporters|config\.providers.*|plugin\.library\.paths)": (
        "plug-ins cannot be loaded"
    ),
    r"debug": "it would log secrets",
}

_NAME = re.compile(r"[a-z]+(\.[a-z][a-z0-9_]*)+|acks|debug|retries|partitioner")
_SECRET = re.compile(r"password|passphrase|secret|jaas|user\.info|\.token$|\.key(\.pem)?$")


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(name))


def why_ignored(name: str) -> str | None:
    return _reason(IGNORED, name) if _NAME.fullmatch(name) else None


def check(properties: Mapping[str, str]) -> None:
    """Names all that are refused at once. The names are as they were written."""
    problems, place = [], "The first name"
    for name, value in properties.items():
        if not _NAME.fullmatch(name):  # it may be the rest of a secret
            problems.append(f"{place} is not a property's. Does a line lack its closing backslash?")
            continue
        if problem := _problem(ALIASES.get(name, name), value):
            problems.append(f"{name} {problem}.")
        place = f"The name after {name}"
    if problems:
        raise WorkerError(f"Cannot use the client properties. {' '.join(dict.fromkeys(problems))}")


def typed(tuning: Mapping[str, object]) -> dict[str, int | str]:
    """Checked, and as the clients take them."""
    texts = {name: str(value) for name, value in tuning.items()}
    check(texts)
    if others := texts.keys() - TUNING:
        raise WorkerError(f"Give {', '.join(sorted(others))} to Connection.from_properties.")
    readers = {name: _READERS.get(type(TUNING[name]), str) for name in texts}
    return {name: readers[name](text) for name, text in texts.items()}


def _problem(name: str, value: str) -> str | None:
    if name in CONNECTING or why_ignored(name):
        return None
    if name in TUNING:
        allowed = TUNING[name]
        if isinstance(allowed, range) and not (value.isdecimal() and int(value[:20]) in allowed):
            return f"must be a whole number from {allowed.start} to {allowed.stop - 1}"
        if isinstance(allowed, tuple) and value.lower() not in allowed:
            return f"must be one of {', '.join(allowed)}"
        return None
    if name in FIXED:
        values, reason = FIXED[name]
        is_ours = value.replace(" ", "").lower() in map(str.lower, values)
        return None if is_ours else f"can only be {values[0]}: {reason}"
    if why := _reason(REFUSED, name):
        return f"cannot be set: {why}"
    close = difflib.get_close_matches(name, [*CONNECTING, *TUNING, *FIXED], 1, 0.85)
    hint = f"did you mean {close[0]}?" if close else "docs/connecting.md lists the others"
    return f"is unknown or not supported ({hint})"


def _reason(reasons: Mapping[str, str], name: str) -> str | None:
    return next((why for pattern, why in reasons.items() if re.fullmatch(pattern, name)), None)
