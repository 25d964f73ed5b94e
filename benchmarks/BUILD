load("//build_tools:jax_test.bzl", "jax_test")
load("//build_tools:python.bzl", "py_binary")

# Both are manual, so that `//...` does not fetch matplotlib.
py_binary(
    name = "chart",
    main = "chart.py",
    tags = ["manual"],
    deps = [
        "//third_party/python:runtime",
        "@matplotlib//:site",
    ],
)

jax_test(
    name = "chart_test",
    backends = ["cpu"],
    data = ["chart.py"],
    tags = ["manual"],
    visibility = ["//docs:__pkg__"],
    deps = ["@matplotlib//:site"],
)
