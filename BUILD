exports_files([
    "README.md",
    "pyproject.toml",
])

filegroup(
    name = "manual",
    srcs = [
        "CHANGELOG.md",
        "README.md",
        "//docs:pages",
    ],
    visibility = [
        "//docs:__pkg__",
        "//tests:__pkg__",
    ],
)
