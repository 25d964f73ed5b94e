load("@actionlint//:paths.bzl", ACTIONLINT = "PREFIX")
load("@buildifier//:paths.bzl", BUILDIFIER = "PREFIX")
load("@linters//:paths.bzl", LINTERS = "SITE")
load("//build_tools:jax_test.bzl", "jax_test")
load("//build_tools:python.bzl", "py_binary", "py_library")

py_binary(
    name = "lint",
    env = {
        "ACTIONLINT": ACTIONLINT + "/bin/actionlint",
        "BUILDIFIER": BUILDIFIER + "/bin/buildifier",
        "LINTERS": LINTERS,
        "SHELLCHECK": ACTIONLINT + "/bin/shellcheck",
    },
    imports = [LINTERS],
    main = "lint.py",
    # mypy reads the types of these.
    deps = [
        "//third_party/python:pytest",
        "//third_party/python:runtime",
    ],
)

py_binary(
    name = "library_suite",
    data = ["//build_tools:fetch.py"],
    imports = ["build_tools"],
    main = "library_suite.py",
    tags = ["manual"],  # It fetches the libraries.
    deps = [
        "//jax",
        "//third_party/python:pytest",
        "@ecosystem//:site",
    ],
)

py_binary(
    name = "scan_libraries",
    main = "scan_libraries.py",
    deps = ["//jax"],
)

py_binary(
    name = "update_public_api",
    main = "public_api.py",
    deps = ["//jax"],
)

py_library(
    name = "scripts",
    srcs = [
        "check_cluster.py",
        "nightly.py",
        "public_api.py",
        "release_files.py",
        "scan_libraries.py",
    ] + glob(["on_gpu/*.py"]),
    data = [
        "public_api.txt",
        "slurm_job",
        "//build_tools:bazel.py",
        "//build_tools:fetch.py",
        "//build_tools:pep517.py",
    ],
    imports = [
        "build_tools",
        "ci",
    ],
)

[
    jax_test(
        name = file.removesuffix(".py"),
        backends = ["cpu"],
        deps = [":scripts"],
    )
    for file in glob(["*_test.py"])
]
