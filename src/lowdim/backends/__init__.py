"""The implementations of the back-end protocol."""
