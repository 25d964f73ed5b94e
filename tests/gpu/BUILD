load("//build_tools:jax_test.bzl", "jax_test")
load(":stand_in.bzl", "stand_in")

filegroup(
    name = "support",
    srcs = [
        "__init__.py",
        "support.py",
    ],
    visibility = [":__subpackages__"],
)

stand_in(
    name = "cuda_stand_in",
    driver = "libcuda.so.1",
    libraries = [
        "nvidia/cu13/lib/libcublas.so.13",
        "nvidia/cu13/lib/libcusolver.so.12",
        "nvidia/cu13/lib/libcusparse.so.12",
    ],
    plugin = "jax_plugins/xla_cuda13/xla_cuda_plugin.so",
)

stand_in(
    name = "rocm_stand_in",
    driver = "libamdhip64.so.7",
    libraries = [
        "lib/libhipblas.so.3",
        "lib/libhipsolver.so.1",
        "lib/libhipsparse.so.4",
    ],
    plugin = "jax_plugins/xla_rocm7/xla_rocm_plugin.so",
)

[
    jax_test(
        name = file.removesuffix(".py"),
        timeout = "long",
        backends = [
            "gpu",
            "cuda_stand_in",
            "rocm_stand_in",
        ],
        data = [":support"],
    )
    for file in glob(["*_test.py"])
]
