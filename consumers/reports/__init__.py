"""Results for people to read: on a terminal, and as a page."""
