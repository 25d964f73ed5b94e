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

# It takes minutes on the stand-in, so it runs only when it is named.
jax_test(
    name = "against_cpu",
    timeout = "eternal",
    backends = [
        "cuda_stand_in",
        "gpu",
    ],
    data = SUPPORT,
    shard_count = 4,
    tags = ["manual"],
)

# It compiles for minutes, so it runs only when it is named.
jax_test(
    name = "every_primitive",
    timeout = "eternal",
    backends = ["mock_driver"],
    data = SUPPORT,
    shard_count = 4,
    tags = ["manual"],
)
