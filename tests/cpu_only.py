"""The single tests that are about the CPU. BUILD lists whole files."""

from pathlib import Path

_HOST_MEMORY = "is about the host's memory"
_EAGER = "is about eager kernels, which only the CPU has"
_LOWERING = "is about what is compiled for the CPU"
_THREADS = "is about the CPU's threads and processes"
_DEVICES = "needs XLA's plugin for the CPU"

_TESTS = {
    "arrays/array_test.py": {
        "test_numpy_gets_a_read_only_view_that_outlives_the_array": _HOST_MEMORY,
        "test_a_slice_does_not_keep_its_source_alive": _HOST_MEMORY,
    },
    "arrays/narrowing_test.py": {"test_dlpack_shares_only_a_clean_mask": _HOST_MEMORY},
    "arrays/sharing_test.py": {
        "test_a_view_keeps_its_values_when_the_array_is_donated": _HOST_MEMORY
    },
    "callbacks/callbacks_test.py": {
        "test_a_callback_may_run_compiled_code": _DEVICES,
        "test_a_callback_may_wait_for_a_loader_that_never_pauses": _DEVICES,
        "test_a_callback_may_run_a_program_from_the_disk_cache": _DEVICES,
    },
    "compiled/engines_test.py": {
        "test_small_eager_operations_never_compile": _EAGER,
        "test_large_composites_are_compiled_and_agree": _EAGER,
        "test_native_operators_match_the_python_ones": _EAGER,
        "test_dots_over_several_axes_are_one_product_of_matrices": _LOWERING,
    },
    "api/jit_test.py": {
        "test_dispatch_to_xla_is_asynchronous": "a GPU's loop may be driven by the caller"
    },
    "linalg/factorizations_test.py": {"test_work_that_is_spread_over_threads": _THREADS},
    "fft/fft_test.py": {"test_the_code_for_processors_without_avx2": _EAGER},
    "linalg/limits_test.py": {
        "test_a_problem_too_big_for_memory_raises_before_it_starts": _HOST_MEMORY,
        "test_threads_that_share_openblas_get_the_same_bits": _THREADS,
        "test_a_forked_child_can_go_on": _THREADS,
        "test_a_sharded_batch_is_factored_where_it_lies": _DEVICES,
    },
    "linalg/solving_test.py": {"test_a_small_filter_compiles_without_custom_calls": _LOWERING},
    "numpy/indexing_test.py": {
        "test_shortcuts_change_no_result": _EAGER,
    },
    "parallel/arrays_test.py": {"test_both_switches_give_cpu_devices": _DEVICES},
    "parallel/automatic_test.py": {
        "test_a_program_that_the_partitioner_fails_on_still_runs": _LOWERING,
        "test_replicated_arrays_compute_without_a_compiler": _EAGER,
    },
    "refs/parts_test.py": {
        "test_an_eager_write_is_in_place": _HOST_MEMORY,
        "test_a_compiled_write_needs_no_copy": _LOWERING,
        "test_a_row_that_an_inner_loop_uses_is_read_before_it": _LOWERING,
    },
    "debugging/profiler_test.py": {
        "test_a_trace_has_each_stage_inside_its_annotation": "a GPU adds events of its own",
        "test_what_a_plugin_records_joins_the_profile": _DEVICES,
        "test_a_plugin_that_cannot_record_leaves_the_rest": _DEVICES,
    },
}

_BY_PATH = {Path(__file__).parent / name: tests for name, tests in _TESTS.items()}


def reason_for(item):
    """Why one of pytest's items is for the CPU alone, or None."""
    tests = _BY_PATH.get(item.path, {})
    if stale := [name for name in tests if not hasattr(item.module, name)]:
        raise LookupError(f"{__file__} lists {stale}, which {item.path} does not have.")
    sample = item.callspec.params.get("sample") if hasattr(item, "callspec") else None
    if getattr(sample, "cpu_only", False):
        return "the sample is for the CPU"
    return tests.get(getattr(item, "originalname", None))
