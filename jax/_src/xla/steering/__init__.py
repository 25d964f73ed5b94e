"""Choices that make XLA compile quicker code for one CPU device."""
