"""Singer target for the Manual Segment ETL feed of Marketing Cloud Personalization."""
