"""Javelin's native code.

It lives outside the `jaxlib` package, so that it keeps working if pip installs Google's `jaxlib`.
"""

from _javelin import native

kernels = native.kernels
