"""The compiled engine: from a jaxpr to an executable, and launching that."""
