"""Marketing Cloud's API, for the tap and the target. Knows nothing of Singer."""
