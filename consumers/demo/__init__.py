"""The whole system in one process: an embedded broker, a real worker, and a stream to watch."""
