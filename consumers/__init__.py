"""What drives a model from a stream: Kafka workers, file commands and the command line."""
