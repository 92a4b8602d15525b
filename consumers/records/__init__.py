"""From bytes to messages, and from results to prediction records."""
