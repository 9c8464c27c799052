"""Shared memory and a live supervisor for coding agents."""

__version__ = "1.0.0"
