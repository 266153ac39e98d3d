"""Singer tap for Salesforce Marketing Cloud Engagement."""
