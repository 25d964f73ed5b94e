"""Where libraries look for the state of a run of several processes."""

from jax._src.processes.distributed import (
    global_state as global_state,
    is_initialized as is_initialized,
)
