"""Our compiler for one CPU device, from a graph to machine code. See docs/compiler.md."""
