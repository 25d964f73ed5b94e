"""All that is particular to XLA: passes over the graph, StableHLO text, and compile options."""
