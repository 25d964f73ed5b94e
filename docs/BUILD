load("//build_tools:jax_test.bzl", "jax_test")
load("//build_tools:python.bzl", "py_binary", "py_library")
load(":site.bzl", "site")

filegroup(
    name = "pages",
    srcs = glob([
        "**/*.md",
        "**/*.svg",
    ]),
    visibility = ["//:__pkg__"],
)

# The other targets are manual, so that `//...` fetches neither Sphinx nor matplotlib.
site(
    name = "site",
    generator = ":build_site",
    tags = ["manual"],
)

py_binary(
    name = "build_site",
    data = [
        "//:manual",
        "//examples:sources",
    ],
    main = "tools/build_site.py",
    tags = ["manual"],
    deps = [":generator"],
)

py_library(
    name = "generator",
    srcs = [
        "tools/build_site.py",
        "tools/conf.py",
        "tools/reference.py",
    ],
    data = [
        "tools/contents.toml",
        "tools/style.css",
    ],
    tags = ["manual"],
    deps = [
        "//jax",
        "@sphinx//:site",
    ],
)

py_binary(
    name = "redraw",
    main = "tools/tutorial.py",
    tags = ["manual"],
    deps = [
        "//jax",
        "@matplotlib//:site",
    ],
)

test_suite(
    name = "tests",
    tags = ["manual"],
    tests = [
        ":site_test_cpu",
        ":tutorials_test_cpu",
        "//benchmarks:chart_test_cpu",
    ],
)

jax_test(
    name = "site_test",
    backends = ["cpu"],
    data = [":site"],
    tags = ["manual"],
    deps = [":generator"],
)

jax_test(
    name = "tutorials_test",
    backends = ["cpu"],
    data = [
        "tools/tutorial.py",
        ":pages",
    ],
    tags = ["manual"],
    deps = ["@matplotlib//:site"],
)
