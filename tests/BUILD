load("@gcc//:paths.bzl", GCC = "PREFIX")
load("//build_tools:jax_test.bzl", "QUICK_XLA", "jax_test")
load("//build_tools:python.bzl", "py_library")

py_library(
    name = "support",
    srcs = glob(
        ["**/*.py"],
        exclude = ["**/*_test.py"],
    ),
    data = ["//:pyproject.toml"] + glob(
        [
            "**/*.cc",
            "**/*.json",
        ],
        allow_empty = True,
    ),
    precompile = True,
    visibility = ["//visibility:public"],
    deps = ["//third_party/python:pytest"],
)

# How many processes share the cases of a file, or the files of a folder.
SHARDS = {
    "lax_compiled_test": 2,
    "numpy": 2,
    "parallel": 4,
    "special": 3,
}

SHARDS_ON_GPU = {
    "compositions_test": 16,
    "lax_compiled_test": 8,
    "lax_test": 16,
    "numpy/tables_test": 16,
}

READ_THE_MANUAL = [
    "docs_test",
    "special/accuracy_test",
]

# ci/gpu_check reads this list too. Single tests are listed in cpu_only.py.
CPU_ONLY = [
    "api/ffi_test",
    "options/config_test",
    "host/threads_test",
    "pytrees/tree_test",
    "docs_test",
    "host/disk_cache_test",
    "eager/eager_kernels_test",
    "compiled/fork_test",
    "arrays/interchange_test",
    "compiled/interruption_test",
    "eager/composite_test",
    "eager/repeated_test",
    "devices/plugins_test",
    "layers_test",
    "linalg/portable_test",
    "ops/cpu_kernels_test",
    "ops/large_operations_test",
    "numpy/shortcuts_test",
    "pallas/checks_and_meshes_test",
    "pallas/threads_test",
    "parallel/callbacks_test",
    "parallel/coordinator_test",
    "parallel/per_device_test",
    "parallel/processes_test",
] + [file.removesuffix(".py") for file in glob([
    "cpu/*_test.py",
    "stress/*_test.py",
])]

# These run a second time with XLA as the compiler of one CPU device, since it compiles for meshes
# and GPUs.
ALSO_ON_XLA = [
    "api/ffi_test",
    "callbacks/callbacks_test",
    "lax_compiled_test",
    "pallas/call_test",
    "parallel/callbacks_test",
    "parallel/cures_test",
    "parallel/manual_test",
    "random_operations_test",
    "refs/refs_test",
] + [file.removesuffix(".py") for file in glob([
    "control/*_test.py",
    "xla/*_test.py",
])]

# The tests that exercise our C++, to be run with `--config=asan`.
test_suite(
    name = "native",
    tags = ["manual"],
    tests = [name + "_cpu" for name in [
        "api/jit_test",
        "types/dtypes_test",
        "pytrees/tree_test",
        "callbacks/callbacks_test",
        "refs/refs_test",
        "arrays/array_test",
        "host/disk_cache_test",
        "compiled/fork_test",
        "arrays/interchange_test",
        "compiled/interruption_test",
        "arrays/narrowing_test",
        "arrays/sharing_test",
        "linalg/empty_test",
        "linalg/factorizations_test",
        "fft/fft_test",
        "linalg/matrix_functions_test",
        "linalg/norms_test",
        "linalg/solving_test",
        "api/ffi_test",
        "cpu/products_test",
        "cpu/random_graphs_test",
        "cpu/short_rows_test",
        "base/frame_blocks_test",
        "parallel/per_device_test",
        "ops/cpu_kernels_test",
        "ops/large_operations_test",
        "ops/long_sorts_test",
        "ops/order_statistics_test",
        "numpy/moments_test",
        "parallel/arrays_test",
        "parallel/callbacks_test",
        "random/streams_test",
        "stress/bad_input_test",
        "stress/exit_test",
        "stress/fuzz_test",
        "stress/lifetimes_test",
        "stress/reentry_test",
        "stress/threads_test",
    ]],
)

COMPILER = {"CXX": GCC + "/bin/x86_64-conda-linux-gnu-g++"}

NAMES = [file.removesuffix(".py") for file in glob(["**/*_test.py"])]

# A folder's files run together, since a process takes longer to start than most files to run.
GROUPS = {
    group: [name for name in NAMES if name.split("/")[0] == group]
    for group in [name.split("/")[0] for name in NAMES]
}

# The targets in `//...`. Each file at the top is a group by itself.
[
    jax_test(
        name = group,
        timeout = "long",
        srcs = [name + ".py" for name in names],
        backends = [backend],
        data = ["//examples:sources"] + (["//:manual"] if any([x in READ_THE_MANUAL for x in names]) else []),
        env = COMPILER | (QUICK_XLA if group == "parallel" else {}),
        shard_count = SHARDS.get(group, 1),
        tags = ["multiaccelerator"] if group == "parallel" else [],
    )
    for group, everything in GROUPS.items()
    for backend, names in [
        ("cpu", everything),
        (
            "quick_xla",
            [name for name in everything if name in ALSO_ON_XLA],
        ),
    ]
    if names
]

# The targets of single files. Off the CPU each eager operation is compiled, which is slow.
[
    jax_test(
        name = name,
        timeout = "long" if backend in ("cpu", "xla") else "eternal",
        backends = [backend],
        data = ["//examples:sources"] + (["//:manual"] if name in READ_THE_MANUAL else []),
        env = COMPILER,
        shard_count = (SHARDS_ON_GPU if backend == "gpu" else SHARDS).get(name, 1),
        tags = (["multiaccelerator"] if name.startswith("parallel/") else []) +
               ([] if backend == "gpu" else ["manual"]),
    )
    for name in NAMES
    for backend, applies in [
        (
            "cpu",
            name not in GROUPS,
        ),
        (
            "xla",
            name in ALSO_ON_XLA,
        ),
        (
            "gpu",
            name not in CPU_ONLY,
        ),
        (
            "cuda_stand_in",
            name not in CPU_ONLY,
        ),
    ]
    if applies
]

# What `//...` runs with QUICK_XLA, but with the settings that users have.
test_suite(
    name = "on_xla",
    tags = ["manual"],
    tests = [name + "_xla" for name in ALSO_ON_XLA] + [name + "_cpu" for name in GROUPS["parallel"]],
)

test_suite(
    name = "on_stand_in",
    tags = ["manual"],
    tests = [name + "_cuda_stand_in" for name in NAMES if name not in CPU_ONLY],
)
