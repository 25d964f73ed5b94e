load("@xla_headers//:paths.bzl", HEADERS = "SITE")
load("@xla_local_plugin//:paths.bzl", "HAS_LOCAL_PLUGIN")
load("//build_tools:cc.bzl", "cc_library", "cc_shared_library")
load("//build_tools:python.bzl", "py_library")

cc_library(
    name = "support",
    srcs = ["parking.cc"],
    hdrs = ["bindings.h"],
    linkopts = ["-Wl,--wrap=__gxx_personality_v0"],
    deps = [
        "//jaxlib/cpu:exit",
        "//third_party/python:headers",
    ],
)

cc_library(
    name = "bindings",
    srcs = glob(
        ["*.cc"],
        exclude = ["parking.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = [
        "-DJAVELIN_IMPORTS_NUMPY",  # Exactly one unit must hold NumPy's table of functions.
        "-Wno-invalid-offsetof",
        "-fno-strict-aliasing",
    ],
    units = 1,  # Each would compile pybind11 again, which takes longer than its own code.
    deps = [
        ":support",
        "//jaxlib/cpu",
        "//jaxlib/cpu:arithmetic",
        "//jaxlib/cpu/fft",
        "//jaxlib/cpu/linalg",
        "//jaxlib/pjrt",
    ],
)

cc_shared_library(
    name = "native",
    out = "_javelin/native.so",
    exports = ["PyInit_native"],
    deps = [":bindings"],
)

# What `jax.ffi.include_dir()` offers.
genrule(
    name = "ffi_headers",
    outs = ["_javelin/include/xla/ffi/api/%s.h" % name for name in ("api", "c_api", "ffi")],
    cmd = "for out in $(OUTS); do cp '%s/tensorflow/include/'$${out#*/_javelin/include/} $$out; done" % HEADERS,
)

# A plugin that was built from source ships beside the extension, and wins over the pinned one.
[genrule(
    name = "local_plugin",
    srcs = ["@xla_local_plugin//:plugin.so"],
    outs = ["_javelin/xla_cpu_pjrt.so"],
    cmd = "cp $< $@",
) for _ in range(1 if HAS_LOCAL_PLUGIN else 0)]

py_library(
    name = "python",
    srcs = glob(["_javelin/*.py*"]),
    data = [
        "_javelin/py.typed",
        ":ffi_headers",
        ":native",
    ] + ([":local_plugin"] if HAS_LOCAL_PLUGIN else []),
    imports = ["jaxlib/python"],
    visibility = ["//visibility:public"],
    deps = ["//third_party/xla:cpu_plugin"],
)
