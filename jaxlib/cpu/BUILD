load("//build_tools:cc.bzl", "cc_library")

package(default_visibility = ["//jaxlib:__subpackages__"])

# The loops behind the operators' fast path.
cc_library(
    name = "arithmetic",
    srcs = ["arithmetic.cc"],
    hdrs = ["arithmetic.h"],
    copts = ["-O3"],
    deps = ["//third_party/xla:headers"],
)

# How work in flight meets `exit` and `fork`.
cc_library(
    name = "exit",
    srcs = [
        "exit.cc",
        "fork.cc",
    ],
    hdrs = [
        "exit.h",
        "fork.h",
    ],
)

cc_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
)

SUPPORT = [
    "blas",
    "kernel",
    "threads",
]

# What kernels are built on: their registry, their threads and OpenBLAS.
cc_library(
    name = "support",
    srcs = [name + ".cc" for name in SUPPORT],
    hdrs = [name + ".h" for name in SUPPORT],
    deps = [
        ":exit",
        ":memory",
        "//third_party/xla:headers",
    ],
)

cc_library(
    name = "panels",
    srcs = ["panels.cc"],
    hdrs = ["panels.h"],
    copts = [
        "-O3",
        "-ffp-contract=fast",  # Like BLAS, it fuses multiplications and additions where it can.
    ],
    deps = [":memory"],
)

# CPU kernels, a file per family. No Python.
cc_library(
    name = "cpu",
    srcs = glob(
        ["*.cc"],
        exclude = [name + ".cc" for name in SUPPORT + [
            "arithmetic",
            "exit",
            "fork",
            "memory",
            "panels",
        ]],
    ),
    hdrs = glob(["*.h"]),
    copts = [
        "-O3",
        "-fno-trapping-math",  # Lets a loop compute both sides of a choice, and so vectorize.
    ],
    deps = [
        ":panels",
        ":support",
    ],
)
