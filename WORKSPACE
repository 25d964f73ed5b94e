# Bazel 9 does not read this file. Dependencies are declared in MODULE.bazel.
