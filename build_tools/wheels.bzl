"""A repository for a set of pinned wheels. Its `paths.bzl` defines SITE, where they are unpacked."""

load(":pinned.bzl", "fetch", "python_version")

def _wheels(rctx):
    lock = rctx.attr.lock
    arguments = ["--keep=" + path for path in rctx.attr.keep]
    if "{python_version}" in lock:
        lock = lock.format(python_version = python_version(rctx))
        arguments.append("--python-version=" + python_version(rctx))
    rctx.file("paths.bzl", "SITE = %r\n" % fetch(rctx, "wheels", lock, arguments))
    rctx.file("BUILD")

wheels = repository_rule(
    implementation = _wheels,
    attrs = {
        "keep": attr.string_list(doc = "If given, only paths with these prefixes are unpacked."),
        "lock": attr.string(mandatory = True, doc = "A lock's label. May hold {python_version}."),
    },
)
