"""A model in service, and the processor that runs messages through it. No I/O."""
