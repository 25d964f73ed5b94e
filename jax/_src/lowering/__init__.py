"""From a jaxpr to a StableHLO module, for a platform that need not be present."""
