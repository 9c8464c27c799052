"""The steps of a dream. Each is a function that returns the `Step` to ask, or None if it has no work."""
