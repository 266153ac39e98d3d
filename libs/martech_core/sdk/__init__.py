"""Every override of the Singer SDK. tests/core/sdk holds the reason for each."""
