"""Bessel functions of real arguments."""
