"""Java's and librdkafka's client properties under one set of names, and the login they mean."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients import property_rules as rules
from streamnb.consumers.kafka.clients.oauth import OAuth, TokenProvider
from streamnb.consumers.kafka.clients.property_file import read_file, read_jaas
from streamnb.consumers.kafka.clients.security import Sasl, Tls

log = logging.getLogger(__package__)

Source = Mapping[str, object] | Path | str  # properties, or a file of them
Properties = dict[str, str]

# By whether there is TLS, and whether there is SASL.
_PROTOCOLS = {
    (False, False): "PLAINTEXT",
    (True, False): "SSL",
    (False, True): "SASL_PLAINTEXT",
    (True, True): "SASL_SSL",
}
_LOGIN_MODULES = (
    "PlainLoginModule",
    "ScramLoginModule",
    "OAuthBearerLoginModule",
    "IAMLoginModule",
)
_JAAS_OPTIONS = {
    "username": "sasl.username",
    "password": "sasl.password",
    "clientId": "sasl.oauthbearer.client.id",
    "clientSecret": "sasl.oauthbearer.client.secret",
    "scope": "sasl.oauthbearer.scope",
}
_STORES = {
    "ssl.truststore": ["ssl.ca.location"],
    "ssl.keystore": ["ssl.certificate.location", "ssl.key.location"],
}


def merge(*sources: Source) -> Properties:
    """Checked, and under librdkafka's names for TLS and SASL. A later source wins."""
    merged: Properties = {}
    ignored = defaultdict(list)
    for source in sources:
        given = source if isinstance(source, Mapping) else read_file(Path(source))
        texts = {name: str(value) for name, value in given.items() if value is not None}
        # In a mapping, even the spaces around a secret are meant.
        if given is not source:
            texts = {name: value.strip() for name, value in texts.items()}
        rules.check(texts)
        own = {rules.ALIASES.get(name, name): value for name, value in texts.items()}
        for name in list(own):
            if reason := rules.why_ignored(name):
                ignored[reason].append(name)
                del own[name]
        for store, names in _STORES.items():
            if f"{store}.location" in own:
                merged = {name: value for name, value in merged.items() if name not in names}
        merged |= _from_jaas(own.pop("sasl.jaas.config", "")) | own
    for reason, names in ignored.items():
        log.warning("Ignoring %s: %s.", ", ".join(names), reason)
    return merged


def protocol_name(tls: bool, sasl: bool) -> str:
    return _PROTOCOLS[tls, sasl]


def protocol(properties: Properties, tls: bool = False, sasl: bool = False) -> str:
    """`tls` and `sasl` add to what the properties ask for."""
    if stated := properties.get("security.protocol", "").upper():
        if stated not in _PROTOCOLS.values():
            raise WorkerError(f"security.protocol must be one of {', '.join(_PROTOCOLS.values())}.")
        return protocol_name(tls or "SSL" in stated, sasl or "SASL" in stated)
    # Kafka's own clients would go on in plain text, which nobody who gives these means.
    families = {name.partition(".")[0] for name in properties}
    tls = tls or "ssl" in families
    if "sasl" in families and not (tls or sasl):
        raise WorkerError("SASL needs security.protocol: SASL_SSL, or SASL_PLAINTEXT without TLS.")
    return protocol_name(tls, sasl or "sasl" in families)


def tls_of(properties: Properties) -> Tls:
    cert = properties.get("ssl.certificate.location") or _pem(properties, "ssl.keystore")
    ca = properties.get("ssl.ca.location") or _pem(properties, "ssl.truststore")
    return Tls(
        ca=None if ca == "probe" else ca,  # librdkafka's word for the system's authorities
        cert=cert,
        key=properties.get("ssl.key.location"),
        key_password=properties.get("ssl.key.password"),
    )


def sasl_of(properties: Properties, provider: TokenProvider | str | None) -> Sasl | OAuth:
    get = properties.get
    url = get("sasl.oauthbearer.token.endpoint.url")
    mechanism = get("sasl.mechanism", OAuth.mechanism if provider or url else "").upper()
    if not provider:  # it does the work of a Java class
        _refuse_java_classes(properties, mechanism)
    if mechanism in (OAuth.mechanism, "AWS_MSK_IAM"):
        listed = filter(str.strip, get("sasl.oauthbearer.extensions", "").split(","))
        pairs = (each.partition("=") for each in listed)
        return OAuth(
            token_url=None if provider else url,
            client_id=get("sasl.oauthbearer.client.id"),
            client_secret=get("sasl.oauthbearer.client.secret"),
            scope=get("sasl.oauthbearer.scope"),
            ca=get("https.ca.location"),
            provider=provider,
            extensions={name.strip(): value.strip() for name, _, value in pairs},
        )
    if provider:
        raise WorkerError("A token provider needs the SASL mechanism OAUTHBEARER.")
    username, password = get("sasl.username", ""), get("sasl.password", "")
    sasl = Sasl(mechanism, username, password) if mechanism else None
    if not (sasl and username and password):
        raise WorkerError(
            "SASL needs --sasl-mechanism, --sasl-username, and a password in --sasl-password-file "
            "or STREAMNB_SASL_PASSWORD; or sasl.mechanism, sasl.username and sasl.password."
        )
    return sasl


def _from_jaas(entry: str) -> Properties:
    if not entry:
        return {}
    module, options = read_jaas(entry.strip())
    if not module.endswith(_LOGIN_MODULES):
        raise WorkerError(f"sasl.jaas.config must name one of {', '.join(_LOGIN_MODULES)}.")
    properties, extensions = {}, []
    for name, value in options.items():
        if name in _JAAS_OPTIONS:
            properties[_JAAS_OPTIONS[name]] = value
        elif name.startswith("extension_"):
            extensions.append(f"{name.removeprefix('extension_')}={value}")
        else:
            raise WorkerError(
                f"sasl.jaas.config has an option other than {', '.join(_JAAS_OPTIONS)} "
                "and extension_NAME."
            )
    if extensions:
        properties["sasl.oauthbearer.extensions"] = ",".join(extensions)
    return properties


def _pem(properties: Properties, store: str) -> str | None:
    location = properties.get(f"{store}.location")
    if location and properties.get(f"{store}.type", "").upper() != "PEM":
        raise WorkerError(
            f"{store}.location needs {store}.type=PEM: JKS and PKCS12 stores cannot be read. "
            "Convert with `keytool -importkeystore -srckeystore STORE.jks -destkeystore STORE.p12` "
            "and `openssl pkcs12 -in STORE.p12 -out STORE.pem`."
        )
    return location


def _refuse_java_classes(properties: Properties, mechanism: str) -> None:
    remedy = "give --sasl-token-provider, as docs/connecting.md shows"
    if mechanism == "AWS_MSK_IAM":
        raise WorkerError(f"sasl.mechanism asks for IAM, which needs a token: {remedy}.")
    for name in "sasl.login.callback.handler.class", "sasl.client.callback.handler.class":
        # Kafka's own does client credentials.
        if (handler := properties.get(name)) and not handler.startswith("org.apache.kafka."):
            raise WorkerError(f"{name} names a Java class, which cannot be run: {remedy}.")
