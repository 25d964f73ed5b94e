"""The transformations that users call: pytrees, argument checks and messages."""
