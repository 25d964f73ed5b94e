load("//build_tools:jax_test.bzl", "jax_test")

PROGRAMS = [file.removesuffix(".py") for file in glob(["*_test.py"])]

# All targets here are manual, so that `//...` does not fetch the libraries.
test_suite(
    name = "ecosystem",
    tags = ["manual"],
    tests = [name + "_cpu" for name in PROGRAMS],
)

# One real program or more for each library, at the versions of third_party/pins.toml.
[
    jax_test(
        name = name,
        timeout = "long",
        backends = ["cpu"],
        data = [
            "__init__.py",
            "conftest.py",
        ],
        tags = ["manual"],
        deps = ["@ecosystem//:site"],
    )
    for name in PROGRAMS
]
