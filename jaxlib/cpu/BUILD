load("//build_tools:cc.bzl", "cc_library")

# CPU kernels, a file per family. No Python.
cc_library(
    name = "cpu",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O3"],
    visibility = ["//jaxlib:__subpackages__"],
    deps = ["//third_party/xla:headers"],
)
