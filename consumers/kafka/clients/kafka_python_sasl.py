"""Logging in with kafka-python."""

import logging
from typing import Any

from kafka import errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.oauth import OAuth

# At the debug level these log the configuration and each request, passwords and tokens included.
_INDISCREET_LOGGERS = ("kafka.admin.client", "kafka.net.connection", "kafka.protocol.parser")


def config(connection: Connection) -> dict[str, Any]:
    if not (sasl := connection.sasl):
        return {}
    for name in _INDISCREET_LOGGERS:
        logging.getLogger(name).addFilter(_is_above_debug)
    if isinstance(sasl, OAuth):
        sasl.tokens.get(connection.timeout)  # here it may wait, and can say why it failed
        return {"sasl_mechanism": sasl.mechanism, "sasl_oauth_token_provider": _Provider(sasl)}
    return {
        "sasl_mechanism": sasl.mechanism,
        "sasl_plain_username": sasl.username,
        "sasl_plain_password": sasl.password,
    }


def _is_above_debug(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG


class _Provider(AbstractTokenProvider):
    def __init__(self, oauth: OAuth) -> None:
        self._oauth = oauth

    def token(self) -> str:
        try:
            return self._oauth.tokens.get().value
        except WorkerError as error:  # the next new client raises it as it is
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return dict(self._oauth.extensions)
