"""SpamAssassin's protocol, as spamc, Exim and spamass-milter speak it."""

from streamnb.consumers.server.spamd.listener import check, listening

__all__ = ["check", "listening"]
