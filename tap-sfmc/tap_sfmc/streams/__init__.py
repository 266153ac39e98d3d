"""The streams, by API area."""
