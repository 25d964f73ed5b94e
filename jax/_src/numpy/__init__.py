"""NumPy's interface, on top of the primitives. Importing `methods` installs those of arrays."""
