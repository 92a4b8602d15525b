"""A spam filter for short messages and raw e-mail."""

from streamnb.spam.labels import read_label

__all__ = ["read_label"]
