"""The graph that `lower` rules build, and that compilers read. It knows nothing of jaxprs."""
