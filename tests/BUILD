load("@gcc//:paths.bzl", GCC = "PREFIX")
load("//build_tools:jax_test.bzl", "jax_test")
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

SHARDS = {
    "compositions_test": 2,
    "lax_compiled_test": 3,
    "lax_test": 2,
    "numpy/tables_test": 2,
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

NAMES = [file.removesuffix(".py") for file in glob(["**/*_test.py"])]

# Each file NAME_test.py has the targets NAME_test_cpu and NAME_test_gpu, and one on the stand-in for
# a GPU, which runs only when it is named. Off the CPU each eager operation is compiled, which is slow.
[
    jax_test(
        name = name,
        timeout = "long" if backend in ("cpu", "xla") else "eternal",
        backends = [backend],
        data = ["//examples:sources"] + (["//:manual"] if name in READ_THE_MANUAL else []),
        env = {"CXX": GCC + "/bin/x86_64-conda-linux-gnu-g++"},
        shard_count = SHARDS.get(name, 1) * (8 if backend == "gpu" and name in SHARDS else 1),
        tags = (["multiaccelerator"] if name.startswith("parallel/") else []) +
               (["manual"] if "stand_in" in backend else []),
    )
    for name in NAMES
    for backend in ["cpu"] + (["xla"] if name in ALSO_ON_XLA else []) + ([] if name in CPU_ONLY else [
        "gpu",
        "cuda_stand_in",
    ])
]

test_suite(
    name = "on_stand_in",
    tags = ["manual"],
    tests = [name + "_cuda_stand_in" for name in NAMES if name not in CPU_ONLY],
)
