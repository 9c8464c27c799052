"""The store: where it is, its transactions and its files."""
