"""Transformations, each as a trace and as a memoized function from jaxpr to jaxpr."""
