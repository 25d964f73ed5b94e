load("//build_tools:python.bzl", "py_library")

py_library(
    name = "jaxlib",
    srcs = ["__init__.py"],
    visibility = ["//visibility:public"],
    deps = ["//jaxlib/python"],
)
