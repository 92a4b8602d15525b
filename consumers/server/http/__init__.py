"""The HTTP interface: Starlette's requests and responses, on Uvicorn."""
