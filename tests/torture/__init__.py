"""Servers, hooks and the human on one store, killed at random. A checker then reads their replies."""
