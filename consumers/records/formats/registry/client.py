"""Asks the registry for schemas, and tells "there is none" from "no answer"."""

import dataclasses
import os
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from streamnb.consumers.errors import Unavailable, UserError

PREFIX = "STREAMNB_SCHEMA_REGISTRY_"
TIMEOUT = 5
_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA = 40401, 40402, 40403


@dataclasses.dataclass(frozen=True)
class WriterSchema:
    id: int
    type: str
    text: str
    #: The name and text of each schema that it refers to, each after those that it needs.
    references: dict[str, str]


class Client:
    """For one thread at a time. It connects when it is first asked."""

    def __init__(self, url: str) -> None:
        for each in url.split(","):
            _check_url(each.strip())
        self._url = url
        names = "USERNAME", "PASSWORD", "PASSWORD_FILE", "TOKEN", "CA"
        self._settings = {name: value for name in names if (value := os.getenv(PREFIX + name))}
        _check_login(self._settings)
        self._client: SchemaRegistryClient | None = None

    def schema(self, id: int) -> WriterSchema | None:
        schema = self._ask(lambda client: client.get_schema(id), _NO_SCHEMA)
        if schema is None:
            return None
        type, format = schema.schema_type or "AVRO", None
        if type == "PROTOBUF":
            # Descriptors need no compiler, but only some registries give them.
            format = "serialized"
            schema = self._ask(lambda client: client.get_schema(id, fmt=format))
        references: dict[str, str] = {}
        if type != "JSON":
            self._gather(schema, format, references, set())
        return WriterSchema(id, type, schema.schema_str, references)

    def has_subject(self, subject: str) -> bool:
        return bool(self._ask(lambda client: client.get_versions(subject), _NO_SUBJECT))

    def _gather(
        self, schema: Schema, format: str | None, texts: dict[str, str], seen: set[str]
    ) -> None:
        for reference in schema.references or ():
            if (name := str(reference.name)) not in seen:
                seen.add(name)
                referred = self._version(reference.subject, reference.version, format)
                self._gather(referred, format, texts, seen)
                texts[name] = str(referred.schema_str)

    def _version(self, subject: Any, version: Any, format: str | None) -> Schema:
        # Old records may need a version that has since been deleted.
        return self._ask(lambda client: client.get_version(subject, version, True, format)).schema

    def _ask(self, request: Callable[[SchemaRegistryClient], Any], absent: int = 0) -> Any:
        """None if the registry itself answers with the error code `absent`."""
        client = self._client = self._client or self._connect()
        client.clear_caches()  # they have no bound, and do not tell formats apart
        try:
            answer = request(client)
            if isinstance(answer, Schema) and not isinstance(answer.schema_str, str):
                raise ValueError
            return answer
        except SchemaRegistryError as error:
            if absent and (error.http_status_code, error.error_code) == (404, absent):
                return None
            cause = self._explain(error)
        except ValueError, TypeError, KeyError, AttributeError:
            cause = "gave an answer that is not a schema registry's; check the URL"
        except Exception as error:  # the HTTP library differs between the client's versions
            cause = f"does not answer ({type(error).__name__}: {error})"
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                cause += f"; {PREFIX}CA names the authority to trust"
        self._client = None  # so that a password file is read again
        client.__exit__()
        raise Unavailable(f"the schema registry at {self._url} {cause}")

    def _explain(self, error: SchemaRegistryError) -> str:
        """Without the body of the answer, in which a proxy may repeat the login."""
        status = error.http_status_code
        if status in (401, 403):
            if self._settings.keys() & {"USERNAME", "TOKEN"}:
                return f"refused the login (HTTP {status})"
            return f"needs a login (HTTP {status}); set {PREFIX}USERNAME and _PASSWORD, or _TOKEN"
        if error.error_code in (_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA):
            return "lacks a schema that another one refers to"
        return f"answered HTTP {status}" + ("; check the URL" if 300 <= status <= 404 else "")

    def _connect(self) -> SchemaRegistryClient:
        settings = self._settings
        config: dict[str, Any] = {"url": self._url, "timeout": TIMEOUT, "max.retries": 0}
        if "USERNAME" in settings:
            config["basic.auth.user.info"] = f"{settings['USERNAME']}:{self._password()}"
        if "TOKEN" in settings:
            config |= {
                "bearer.auth.credentials.source": "STATIC_TOKEN",
                "bearer.auth.token": settings["TOKEN"].strip(),
                "bearer.auth.logical.cluster": "",
                "bearer.auth.identity.pool.id": "",
            }
        if "CA" in settings:
            try:
                ssl.create_default_context(cafile=settings["CA"])
            except OSError as error:
                raise Unavailable(f"{PREFIX}CA cannot be read: {error.strerror}") from None
            config["ssl.ca.location"] = settings["CA"]
        client = SchemaRegistryClient(config)
        # The authority is usually the brokers', so take all that `Tls` takes for them.
        client._rest_client.verify.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return client

    def _password(self) -> str:
        if "PASSWORD" in self._settings:
            return self._settings["PASSWORD"]
        try:
            return Path(self._settings["PASSWORD_FILE"]).read_text("utf-8").rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8")
            raise Unavailable(f"{PREFIX}PASSWORD_FILE cannot be read: {cause}") from None


def _check_url(url: str) -> None:
    if "@" in url:
        raise UserError(
            "the schema registry's URL is stored with the model, so it must not hold a login: "
            f"set {PREFIX}USERNAME and {PREFIX}PASSWORD"
        )
    try:
        parts = urlsplit(url)
        good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        good = False
    if not good or not url.isprintable() or set(url) & set("?# ") or not url.startswith("http"):
        raise UserError("the schema registry's URL must have the form http[s]://HOST[:PORT][/PATH]")


def _check_login(settings: dict[str, str]) -> None:
    login = settings.keys() - {"CA"}
    if login not in (set(), {"TOKEN"}, {"USERNAME", "PASSWORD"}, {"USERNAME", "PASSWORD_FILE"}):
        raise UserError(
            f"a login to the schema registry is {PREFIX}USERNAME with _PASSWORD or "
            f"_PASSWORD_FILE, or else {PREFIX}TOKEN; found _{' and _'.join(sorted(login))}"
        )
    token = settings.get("TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()) or ("TOKEN" in settings and not token):
        raise UserError(f"{PREFIX}TOKEN must be one line of ASCII")
