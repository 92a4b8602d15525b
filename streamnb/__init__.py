"""Naive Bayes that learns one event at a time."""
