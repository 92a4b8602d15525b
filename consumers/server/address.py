"""Where a server listens."""

import ipaddress
from typing import NamedTuple

from streamnb.consumers.errors import UserError


def is_loopback(host: str) -> bool:
    """By its spelling alone: what another name resolves to is up to the owner of that name."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Address(NamedTuple):
    """
    >>> address = Address.parse("[::1]:8470", "--http")
    >>> address.host, address.is_loopback, str(address)
    ('::1', True, '[::1]:8470')
    """

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, option: str) -> Address:
        host, _, port = text.rpartition(":")
        if not host or "/" in host or not (port.isdecimal() and int(port[:6]) <= 65535):
            raise UserError(f"{option} takes HOST:PORT, such as 127.0.0.1:8470, not {text!r}")
        return cls(host.strip("[]"), int(port))

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
