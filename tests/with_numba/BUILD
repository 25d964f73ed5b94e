load("//build_tools:jax_test.bzl", "jax_test")

jax_test(
    name = "together_test",
    backends = ["cpu"],
    deps = ["@numba//:site"],
)
