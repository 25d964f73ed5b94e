load("//build_tools:python.bzl", "py_binary")

exports_files(["train_lm.py"])

py_binary(
    name = "train_lm",
    main = "train_lm.py",
    deps = ["//jax"],
)
