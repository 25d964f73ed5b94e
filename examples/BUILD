load("//build_tools:python.bzl", "py_binary")

py_binary(
    name = "train_lm",
    main = "train_lm.py",
    deps = ["//jax"],
)

py_binary(
    name = "gaussian_process",
    main = "gaussian_process.py",
    deps = ["//jax"],
)

py_binary(
    name = "spectral_pde",
    main = "spectral_pde.py",
    deps = ["//jax"],
)

py_binary(
    name = "newton_pde",
    main = "newton_pde.py",
    deps = ["//jax"],
)

py_binary(
    name = "blocked_attention",
    main = "blocked_attention.py",
    deps = ["//jax"],
)

py_binary(
    name = "gpt2",
    main = "gpt2.py",
    deps = [
        "//jax",
        "@hub//:site",
    ],
)

filegroup(
    name = "sources",
    srcs = glob(["*.py"]),
    visibility = [
        "//docs:__pkg__",
        "//tests:__subpackages__",
    ],
)
