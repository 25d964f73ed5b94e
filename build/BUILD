load("//build_tools:gpus.bzl", "GPUS")
load("//build_tools:jax_test.bzl", "jax_test")
load("//build_tools:wheel.bzl", "wheels")

package(default_visibility = ["//visibility:public"])

# The `jax` and `jaxlib` wheels, and one for each GPU that is configured, in bazel-bin/build/dist/.
wheels(
    name = "wheel",
    out = "dist",
    gpus = ["//jaxlib/" + gpu for gpu in GPUS],
    jax = ["//jax"],
    jaxlib = [
        "//jaxlib",
        "//jaxlib/python",
    ],
)

# One `jax` wheel that holds the native code too. `pip install .` can only make one.
wheels(
    name = "standalone_wheel",
    out = "standalone",
    jax = [
        "//jax",
        "//jaxlib",
        "//jaxlib/python",
    ],
)

jax_test(
    name = "wheel_test",
    backends = ["cpu"],
    data = [
        ":standalone_wheel",
        ":wheel",
    ],
    env = {"GPUS": " ".join(GPUS)},
)
