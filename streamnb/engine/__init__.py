"""Runs a likelihood: one event or many, the prior, fading, limits and the lock."""
