"""`streamnb serve`: answers over HTTP and spamd, from a store of its own or from Kafka."""
