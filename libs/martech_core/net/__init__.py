"""HTTP policy: retries, limits and tokens. Knows nothing of Singer."""
