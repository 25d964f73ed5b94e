"""JAX's extension interfaces, as adapters. Only public modules import this folder."""
