"""A model's state in Kafka, and the replicas that follow it."""
