"""Choosing alpha and min_count from the stream itself."""
