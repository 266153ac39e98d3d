"""The streams, which adapt the API client to Singer."""
