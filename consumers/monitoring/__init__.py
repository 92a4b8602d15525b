"""A worker's metrics, probes and logs."""
