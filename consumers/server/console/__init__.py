"""The console: one static page that calls the HTTP API."""
