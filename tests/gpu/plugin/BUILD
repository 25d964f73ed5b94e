load("//build_tools:jax_test.bzl", "jax_test")

SUPPORT = [
    "__init__.py",
    "support.py",
    "//examples:sources",
    "//tests/gpu:support",
]

[
    jax_test(
        name = file.removesuffix(".py"),
        timeout = "long",
        backends = [
            "gpu",
            "mock_driver",
        ],
        data = SUPPORT,
    )
    for file in glob(["*_test.py"])
]

# It compiles for minutes, so it runs only when it is named.
jax_test(
    name = "every_primitive",
    timeout = "eternal",
    backends = ["mock_driver"],
    data = SUPPORT,
    shard_count = 4,
    tags = ["manual"],
)
