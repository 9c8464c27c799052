"""Dreaming: turning transcripts into checked pages. The caller's model thinks, and this package checks."""
