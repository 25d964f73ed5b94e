"""The primitives through which a program calls Python or a foreign handler."""
