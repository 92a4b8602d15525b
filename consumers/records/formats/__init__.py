"""How messages are written in Kafka records."""
