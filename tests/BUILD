load("//build_tools:jax_test.bzl", "jax_test")
load("//build_tools:python.bzl", "py_library")

py_library(
    name = "support",
    srcs = [
        "__init__.py",
        "conftest.py",
        "primitive_samples.py",
        "support.py",
    ],
    data = ["//:pyproject.toml"],
    visibility = ["//visibility:public"],
    deps = ["//third_party/python:pytest"],
)

jax_test(name = "array_test")

jax_test(
    name = "compositions_test",
    shard_count = 4,
)

jax_test(name = "control_flow_test")

jax_test(name = "custom_derivatives_test")

jax_test(name = "dtypes_test")

jax_test(name = "engines_test")

jax_test(name = "errors_test")

jax_test(name = "indexing_test")

jax_test(name = "jit_test")

jax_test(
    name = "lax_test",
    shard_count = 4,
)

jax_test(name = "nn_test")

jax_test(
    name = "numpy_test",
    shard_count = 2,
)

jax_test(name = "random_operations_test")

jax_test(name = "random_test")

jax_test(name = "refs_test")

jax_test(name = "transformations_test")

jax_test(
    name = "example_test",
    data = ["//examples:train_lm.py"],
)

jax_test(
    name = "config_test",
    backends = ["cpu"],
)

jax_test(
    name = "docs_test",
    backends = ["cpu"],
    data = ["//:manual"],
)

jax_test(
    name = "layers_test",
    backends = ["cpu"],
)

jax_test(
    name = "tree_test",
    backends = ["cpu"],
)

jax_test(
    name = "blas_dots_test",
    backends = ["cpu"],
)
