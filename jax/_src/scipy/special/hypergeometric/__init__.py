"""Kummer's and Gauss's hypergeometric functions.

No one method serves all parameters. So each method estimates its own error, the next one is tried
where that is too large, and the result is NaN where none is good enough.
"""
