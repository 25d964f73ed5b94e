load("//build_tools:cc.bzl", "cc_library", "cc_shared_library")
load("//build_tools:gpus.bzl", "only_with")
load("//build_tools:python.bzl", "py_library")
load(":links.bzl", "links")

cc_library(
    name = "objects",
    srcs = glob(["*.cc"]),
    hdrs = ["mock.h"],
    copts = ["-O0"],
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    sanitize = False,
    target_compatible_with = only_with("cuda"),
    deps = ["//third_party/cuda:headers"],
)

cc_shared_library(
    name = "driver",
    out = "lib/libcuda.so.1",
    exports = [
        "Mock*",
        "__cuda*",
        "cu*",
        "nccl*",
        "nvml*",
    ],
    deps = [":objects"],
)

links(
    name = "libraries",
    outs = [
        "lib/libcublas.so.13",
        "lib/libcublasLt.so.13",
        "lib/libcudart.so.13",
        "lib/libcudnn.so.9",
        "lib/libcufft.so.12",
        "lib/libcusolver.so.12",
        "lib/libcusparse.so.12",
        "lib/libnvidia-ml.so.1",
    ],
    target = "lib/libcuda.so.1",
)

# With lib/ on LD_LIBRARY_PATH, this is an installation of `jax[cuda]`. mock.h describes it.
py_library(
    name = "mock_driver",
    data = [
        ":driver",
        ":libraries",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//jaxlib/cuda",
        "@cuda//:site",
        "@xla_cuda_plugin//:site",
    ],
)
