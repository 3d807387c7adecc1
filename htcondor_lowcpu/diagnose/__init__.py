"""Where a stalled job hung."""
