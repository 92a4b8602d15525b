"""Who may ask: holders of the token, or else programs on this machine, but no other site."""

import hmac
from collections.abc import Mapping
from functools import lru_cache

from streamnb.consumers.server.address import is_loopback


class Rejection(Exception):
    """A request that is answered with an error."""

    def __init__(
        self, status: int, reason: str, detail: str, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(detail)
        self.status, self.reason, self.headers = status, reason, headers or {}


def check_access(
    headers: Mapping[bytes, bytes], token: bytes | None, is_public: bool = False
) -> None:
    """A browser names a page's site in Origin. A site that has pointed its own name at this machine
    is still named in Host. With a token, such a site can do nothing anyway."""
    host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
    if not (token or _names_loopback(host)):
        detail = "Without a token, the server answers only as localhost or a loopback address."
        raise Rejection(403, "foreign_host", detail)
    if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
        detail = "The request comes from another site's page: its Origin differs from its Host."
        raise Rejection(403, "foreign_origin", detail)
    if token and not is_public:
        _check_token(headers, token)


def _check_token(headers: Mapping[bytes, bytes], token: bytes) -> None:
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), token):
        detail = "Send the server's token in the header Authorization: Bearer TOKEN."
        raise Rejection(401, "no_token", detail, {"www-authenticate": "Bearer"})


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    name = host.decode("latin-1")
    return is_loopback(name[1:].partition("]")[0] if name[:1] == "[" else name.partition(":")[0])
