"""What the user's own server says of a message: who connected, and what passed authentication.

Servers add their headers on top. So all is theirs down to the Received header that records the
connection from outside, and whatever stands below that, the sender may have written.
"""

import ipaddress
import re
from typing import Any

from streamnb.spam.headers import Head, clauses

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_RESULT = re.compile(r"\s*(spf|dkim|dmarc)\s*(?:/\s*\d+\s*)?=\s*([a-z]{1,9})(?:\s|$)")
_BY = re.compile(r" by +(\S+?)\.?(?: +(with lmtp)| |$)")
# The client chooses its greeting, which may look like an address.
_GREETING = re.compile(r"(?:\((?:helo|ehlo) |\b(?:helo|ident)=)[^\s)]+")
_ADDRESS = re.compile(r"(?<![^\s(])(?:\[(?:ipv6:)?([\da-f.:]+)\]|(?<=\()([\da-f.:]+)(?=\)))(?!@)")
_PRIVATE = [
    ipaddress.ip_network(network)
    for network in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fe80::/10")
]


def authserv_id_rule(name: str, value: Any) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?", value)):
        raise ValueError(f"{name} must be a server's name, such as mx.example.org, not {value!r}")
    return value.lower().removesuffix(".")


def origin_of(head: Head, authserv_id: str) -> list[tuple[str, str]]:
    """Evidence such as ("auth", "spf=pass") and ("network", "192.0.2.0/24")."""
    reports: list[str] = []
    n_trusted = 1  # with no Received header at all, only the topmost can be told to be ours
    networks: list[str] = []
    for name, raw in head.trace:
        value = " ".join(raw.decode("latin-1").lower().split())
        if name != "received":
            reports.append(value)
            continue
        n_trusted = len(reports)
        if (entry := _entry_networks(value, authserv_id)) is not None:
            networks = entry
            break
    results: dict[str, set[str]] = {}
    for report in reports[:n_trusted]:
        results = _results(report, authserv_id) | results  # for each method, the topmost counts
    found = sorted(f"{method}={result}" for method in results for result in results[method])
    return [("auth", text) for text in found] + [("network", text) for text in networks]


def _results(report: str, authserv_id: str) -> dict[str, set[str]]:
    server, *claims = clauses(report)
    results: dict[str, set[str]] = {}
    if [name.strip('"').removesuffix(".") for name in server.split()[:1]] == [authserv_id]:
        for found in filter(None, map(_RESULT.match, claims)):
            results.setdefault(found[1], set()).add(found[2])
    return results


def _entry_networks(received: str, authserv_id: str) -> list[str] | None:
    """None for a step inside the user's own system; empty if the client is not known for sure."""
    if not received.startswith("from"):
        return None
    name, _, rest = received.removeprefix("from ").partition(" ")
    comments = _GREETING.sub("", rest).partition(" by ")[0]
    # Only Exim puts the address in place of the name, and then gives no other.
    client = _client(comments) or (None if "[" in comments else _client(name))
    if not (by := _BY.search(clauses(f" {rest}")[0])):
        return []
    if by[2] or (client and client.is_loopback):
        return None
    if client is None:
        return []
    if f".{by[1]}".endswith(f".{authserv_id}"):
        prefixes = (24, 16) if client.version == 4 else (48, 32)
        return [str(ipaddress.ip_network((client, bits), strict=False)) for bits in prefixes]
    from_ours = comments.startswith(f"({authserv_id} [")
    return None if from_ours or any(client in network for network in _PRIVATE) else []


def _client(text: str) -> Address | None:
    found = _ADDRESS.search(text)
    try:
        address = ipaddress.ip_address(found[1] or found[2] if found else "")
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
