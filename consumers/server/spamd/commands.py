"""The answer to each command."""

import logging
import re

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.records.joined import id_text
from streamnb.consumers.records.message import Message
from streamnb.consumers.server.backend import Refused
from streamnb.consumers.server.service import Service
from streamnb.consumers.server.spamd.judgement import REQUIRED, Judgement
from streamnb.consumers.server.spamd.markup import marked, without_body
from streamnb.consumers.server.spamd.request import Rejected, Request, Status

logger = logging.getLogger(__name__)

_OK = "SPAMD/1.1 0 EX_OK\r\n"
_REASONS = 10
_MESSAGE_ID = re.compile(rb"^message-id:\s*<?([^\s<>]+)", re.IGNORECASE | re.MULTILINE)


def answer(service: Service, request: Request, mail: bytes) -> bytes:
    """To any command but TELL."""
    command = request.command
    if command == "SKIP":
        return b""
    if command == "PING":
        return b"SPAMD/1.5 0 PONG\r\n"
    _require_verdicts(service)
    explain = _REASONS if command.startswith("REPORT") else 0
    results = service.predict([Message(email=mail)], explain=explain, interface="spamd")
    if service.window.is_open and (found := _MESSAGE_ID.search(without_body(mail))):
        # Not as its own id: the filter knows it by its content, as it does a mail from TELL.
        service.keep(id_text(found[1].decode(errors="replace")), Message(email=mail))
    judgement = Judgement.of(results, service.served.model.spam_threshold)
    content = _content(command, judgement, mail)
    length = f"Content-length: {len(content)}\r\n"
    spam = f"Spam: {judgement.is_spam} ; {judgement.score:.1f} / {REQUIRED}\r\n"
    # Before version 1.3 a client reads one header at most. Exim still is such a client.
    if command == "CHECK":
        headers = f"{spam}\r\n"
    elif request.version >= (1, 3):
        headers = f"{length}{spam}\r\n"
    elif command in ("PROCESS", "HEADERS"):
        headers = f"{length}\r\n" if request.version == (1, 2) else ""
    else:
        headers = f"{spam}\r\n"
        content += b"\r\n" if command == "SYMBOLS" else b""
    return (_OK + headers).encode() + content


def _content(command: str, judgement: Judgement, mail: bytes) -> bytes:
    if command == "PROCESS":
        return marked(mail, judgement.header_lines())
    if command == "HEADERS":
        return marked(without_body(mail), judgement.header_lines())
    if command == "SYMBOLS":
        return judgement.symbol.encode()
    if command == "REPORT" or (command == "REPORT_IFSPAM" and judgement.is_spam):
        return judgement.report().encode()
    return b""


async def tell(service: Service, request: Request, mail: bytes) -> bytes:
    """Only "local" is acted on: "remote" asks for a report to a shared database."""
    _require_verdicts(service)
    setting, removing = ("local" in request.headers.get(name, "") for name in ("set", "remove"))
    if not (setting or removing):
        return f"{_OK}\r\n".encode()
    if setting and removing:
        raise Rejected(Status.EX_PROTOCOL, "Set and Remove cannot both be local")
    label = "forget" if removing else request.headers.get("message-class")
    if setting and label not in ("spam", "ham"):
        raise Rejected(Status.EX_PROTOCOL, "Message-class must be spam or ham")
    await service.learn([Message(email=mail, label=label)], interface="spamd")
    return f"{_OK}{'DidSet' if setting else 'DidRemove'}: local\r\n\r\n".encode()


def failure(error: Exception) -> bytes:
    """With no empty line after it: spamc ignores the code, and would report success."""
    if isinstance(error, Rejected):
        status, why = error.status, str(error)
    elif isinstance(error, Refused):
        status, why = Status.EX_DATAERR, error.refusal.detail
    elif isinstance(error, Unavailable):
        status, why = Status.EX_TEMPFAIL, str(error)
    else:
        status, why = Status.EX_SOFTWARE, "see the server's log"
    unexpected = error if status is Status.EX_SOFTWARE else None
    logger.warning("spamd answered %s: %s", status.name, why, exc_info=unexpected)
    return f"SPAMD/1.0 {status.value} {status.name} {why}".encode("unicode_escape") + b"\r\n"


def _require_verdicts(service: Service) -> None:
    if not service.served.model.gives_verdicts:
        raise Rejected(Status.EX_UNAVAILABLE, "the model was rebuilt and is no spam filter now")
