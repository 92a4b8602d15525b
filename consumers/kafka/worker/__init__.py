"""A member of the consumer group, which answers what it is handed."""
