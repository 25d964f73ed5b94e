"""A private path of JAX that libraries import. Javelin has nothing to offer here."""
