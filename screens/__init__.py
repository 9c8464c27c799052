"""The supervisor: Textual screens and widgets."""
