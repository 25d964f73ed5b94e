"""Javelin, an independent implementation of JAX: NumPy programs that you differentiate,
vectorize and compile.
"""

from jax._src.base.collector import making_lasting_objects as _making_lasting_objects

with _making_lasting_objects():
    from jax import (
        core,
        custom_derivatives,
        dtypes,
        errors,
        interpreters,
        lax,
        memory,
        numpy,
        ref,
        sharding,
        stages,
        tree,
        tree_util,
        typing,
    )
    from jax._src.api.callbacks import effects_barrier, pure_callback
    from jax._src.api.checkpoint import checkpoint, checkpoint as remat, checkpoint_policies
    from jax._src.api.closures import closure_convert
    from jax._src.api.custom_derivatives import custom_gradient, custom_jvp, custom_vjp
    from jax._src.api.differentiation import fwd_and_bwd, grad, jvp, linearize, value_and_grad, vjp
    from jax._src.api.environment import print_environment_info
    from jax._src.api.jacobians import (
        hessian,
        jacfwd,
        jacrev,
        jacrev as jacobian,
        value_and_jacfwd,
        value_and_jacrev,
    )
    from jax._src.api.jit import Inline, jit
    from jax._src.api.placement import (
        block_until_ready,
        copy_to_host_async,
        device_get,
        device_put,
        live_arrays,
        reshard,
    )
    from jax._src.api.tracing import eval_shape, make_jaxpr
    from jax._src.api.transposition import linear_transpose
    from jax._src.api.vmap import vmap
    from jax._src.base.caches import clear_caches
    from jax._src.base.source import publish as _publish
    from jax._src.base.submodules import on_first_use as _on_first_use
    from jax._src.core.compile_time import ensure_compile_time_eval
    from jax._src.core.leaks import checking_leaks
    from jax._src.core.refs import Ref
    from jax._src.core.scopes import named_call, named_scope
    from jax._src.core.values import Array, typeof
    from jax._src.devices.backends import (
        Device,
        default_backend,
        device_count,
        devices,
        local_device_count,
        local_devices,
        process_count,
        process_count as host_count,
        process_index,
        process_index as host_id,
        process_indices,
        process_indices as host_ids,
    )
    from jax._src.devices.shards import Shard
    from jax._src.numpy.dynamic_slices import ds
    from jax._src.options.config import (
        allow_f16_reductions,
        array_garbage_collection_guard,
        check_tracer_leaks,
        checked,
        config,
        debug_infs,
        debug_key_reuse,
        debug_nans,
        default_device,
        default_matmul_precision,
        default_prng_impl,
        disable_jit,
        enable_checks,
        enable_custom_prng,
        enable_x64,
        explain_cache_misses,
        legacy_prng_key,
        log_compiles,
        make_user_context,
        no_execution,
        no_tracing,
        numpy_dtype_promotion,
        numpy_rank_promotion,
        safe_gradients,
        softmax_custom_jvp,
        thread_guard,
        threefry_partitionable,
        transfer_guard,
        transfer_guard_device_to_device,
        transfer_guard_device_to_host,
        transfer_guard_host_to_device,
    )
    from jax._src.parallel.assembly import (
        make_array_from_callback,
        make_array_from_process_local_data,
        make_array_from_single_device_arrays,
    )
    from jax._src.parallel.meshes import (
        get_abstract_mesh,
        get_mesh,
        make_mesh,
        set_mesh,
        use_abstract_mesh,
    )
    from jax._src.parallel.pmap import pmap
    from jax._src.parallel.shard_map import shard_map, smap
    from jax._src.random import generators as _generators  # Pickles name their dtypes.
    from jax._src.refs.interface import empty_ref, free_ref, freeze, new_ref
    from jax._src.types.array_type import ShapeDtypeStruct
    from jax._src.types.dtypes import float0
    from jax._src.types.partition_spec import PartitionSpec as P
    from jax._src.types.shardings import NamedSharding
    from jax._src.xla.compiler import CompilerEffortLevel
    from jax.version import __version__, __version_info__

__getattr__ = _on_first_use(__name__)
_publish(globals())
