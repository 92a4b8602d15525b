"""River pipeline steps in front of a served model."""
