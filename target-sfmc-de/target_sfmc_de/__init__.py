"""Singer target for Marketing Cloud Data Extensions."""
