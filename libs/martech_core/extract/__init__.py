"""What the taps share: windows, bookmarks and the fast path to stdout."""
