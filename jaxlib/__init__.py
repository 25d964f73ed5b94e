"""The distribution of Javelin's native code, which is imported as `_javelin`.

Libraries require a distribution of this name, and some read its version.
"""

__version__ = "0.12.1"
