"""Text to words."""

# Stored models hold words, not text. Raise this whenever the same text would give other words.
TOKENIZER_VERSION = 1
