load("//build_tools:python.bzl", "py_library")

py_library(
    name = "jax",
    srcs = glob(["**/*.py"]),
    data = ["py.typed"],
    precompile = True,
    visibility = ["//visibility:public"],
    deps = [
        "//jaxlib/python",
        "//third_party/python:runtime",
    ],
)
