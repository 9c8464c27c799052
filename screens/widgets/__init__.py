"""The widgets of the supervisor. All of them draw with the Line API."""
