"""A server's labels, settings and snapshot in one SQLite file, in place of Kafka's topics."""
