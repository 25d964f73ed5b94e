"""Control flow: calls, branches and loops."""
