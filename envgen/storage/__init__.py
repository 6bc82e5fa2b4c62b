"""Format 1 on disk."""
