"""From the body and the query of a request to messages."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.records.formats.json_limits import refuse_structure
from streamnb.consumers.records.message import Message, Reason, Refusal, is_labelled
from streamnb.consumers.server.http.guard import Rejection
from streamnb.consumers.server.limits import MAX_BODY_BYTES, MAX_MESSAGES, BufferBudget

_STATUSES = {Reason.NOT_JSON: 400, Reason.TOO_LARGE: 413}
_STARTS_A_LIST = re.compile(rb"[ \t\r\n]*\[").match


def rejection_of(refusal: Refusal, place: str = "") -> Rejection:
    status = _STATUSES.get(refusal.reason, 422)
    return Rejection(status, refusal.reason.value, place + refusal.detail)


class Request:
    def __init__(self, headers: Mapping[bytes, bytes], query: bytes) -> None:
        self.headers = headers
        self.query = dict(parse_qsl(query.decode(errors="replace"))) if query else {}
        self.body = b""
        #: How much of the server's budget it holds.
        self.size = 0

    @property
    def is_mail(self) -> bool:
        """Any other type is read as JSON, so that a plain `curl -d` works."""
        return self.headers.get(b"content-type", b"")[:14].lower() == b"message/rfc822"

    @property
    def is_list(self) -> bool:
        return _STARTS_A_LIST(self.body) is not None and not self.is_mail

    async def read_body(self, receive: Receive, buffers: BufferBudget) -> None:
        announced, parts, more = int(self.headers.get(b"content-length", 0)), [], True
        while more:
            if announced <= MAX_BODY_BYTES:
                event = await receive()
                if event["type"] == "http.disconnect":
                    raise ClientDisconnect
                part, more = event["body"], event["more_body"]
                buffers.take(len(part))
                self.size += len(part)
                parts.append(part)
            if announced > MAX_BODY_BYTES or self.size > MAX_BODY_BYTES:
                raise Rejection(413, "too_large", f"the body is over {MAX_BODY_BYTES:,} bytes")
        self.body = b"".join(parts)

    def count(self, name: str, default: int, most: int) -> int:
        text = self.query.get(name)
        if text is None:
            return default
        if not (text.isdecimal() and len(text) < 10 and int(text) <= most):
            raise Rejection(400, "bad_query", f"{name} must be a whole number from 0 to {most:,}")
        return int(text)

    def json(self, kind: Any) -> Any:
        if refusal := refuse_structure(self.body):
            raise rejection_of(refusal)
        try:
            return msgspec.json.decode(self.body, type=kind)
        except msgspec.ValidationError as error:
            raise rejection_of(Refusal(Reason.WRONG_TYPE, str(error))) from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise rejection_of(Refusal(Reason.NOT_JSON, str(error))) from None

    def messages(self, format: Format) -> list[Message | Refusal]:
        if self.headers.get(b"content-encoding", b"identity").lower() != b"identity":
            detail = "send the body without a Content-Encoding"
            raise Rejection(415, "encoded", detail)
        messages: list[Message | Refusal]
        if self.is_mail:
            messages = [Message(email=self.body or None, id=self.query.get("id"))]
        elif self.is_list:
            items = self.json(list[msgspec.Raw])
            if len(items) > MAX_MESSAGES:
                raise Rejection(413, "too_large", f"a list may hold {MAX_MESSAGES:,} messages")
            messages = format.decode(list(map(bytes, items)))
        else:
            messages = format.decode([self.body])
        if label := self.query.get("label"):
            for message in messages:
                if isinstance(message, Message) and not is_labelled(message):
                    message.label = label
        return messages
