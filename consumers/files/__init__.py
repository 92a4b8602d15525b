"""Messages from files, and what the file commands do with them."""
