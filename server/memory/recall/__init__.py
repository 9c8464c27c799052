"""One index and one ranking over everything that the store remembers."""
