"""What the four plugins share. Only `sdk` touches the Singer SDK's classes."""
