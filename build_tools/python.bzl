"""Python rules on the pinned interpreter."""

load("@gcc//:paths.bzl", GCC = "PREFIX")
load("@python//:paths.bzl", "PREFIX", "VERSION")

PYTHON = PREFIX + "/bin/python3"

PyImportsInfo = provider(
    doc = "The import roots of a library and of its dependencies.",
    fields = ["imports"],
)

_LIBRARY_ATTRIBUTES = {
    "data": attr.label_list(allow_files = True),
    "deps": attr.label_list(providers = [PyImportsInfo]),
    "imports": attr.string_list(doc = "Import roots: absolute, or relative to the workspace."),
    "srcs": attr.label_list(allow_files = [".py", ".pyi"]),
}

_PROGRAM_ATTRIBUTES = _LIBRARY_ATTRIBUTES | {
    "env": attr.string_dict(),
    "main": attr.label(allow_single_file = [".py"], mandatory = True),
}

_LAUNCHER = """#!/bin/sh
root="$0.runfiles/{workspace}"
[ -d "$root" ] || root="$TEST_SRCDIR/{workspace}"
root=$(cd "$root" && pwd)
export PYTHONPATH="{path}" PYTHONNOUSERSITE=1
unset PYTHONHOME
# Under `bazel run`, paths on the command line are relative to where the user stands.
cd "${{BUILD_WORKING_DIRECTORY:-.}}"
{sanitizers}exec "{python}" -P "$root/{main}" "$@"
"""

# What Python needs to load extensions that were built with `--config=asan`.
_SANITIZERS = """\
# Python is not instrumented, and the sanitizer must be there before it first allocates.
export LD_PRELOAD="%s/lib/libasan.so"
# Python's own allocator would hide the use of a freed object.
export PYTHONMALLOC=malloc
# Python and XLA free little at exit. Failed allocations are errors that the tests expect.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=5
export UBSAN_OPTIONS=print_stacktrace=1
# A report ends the process, and would be lost in pytest's capture of the file descriptors.
export PYTEST_ADDOPTS=--capture=sys
""" % GCC

def _imports(ctx):
    return depset(ctx.attr.imports, transitive = [dep[PyImportsInfo].imports for dep in ctx.attr.deps])

def _runfiles(ctx, more = []):
    own = ctx.runfiles(ctx.files.srcs + ctx.files.data + more)
    return own.merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps])

_PRECOMPILE = """
import py_compile, sys
mode = py_compile.PycInvalidationMode.CHECKED_HASH
for source, output in zip(sys.argv[1::2], sys.argv[2::2]):
    py_compile.compile(source, output, doraise=True, invalidation_mode=mode)
"""

def _bytecode(ctx):
    """The sources' files in `__pycache__`, without which each sandboxed test compiles them anew."""
    outputs, arguments = [], ctx.actions.args().add_all(["-I", "-c", _PRECOMPILE])
    for source in ctx.files.srcs:
        folder = source.dirname.removeprefix(ctx.label.package)
        name = "%s.cpython-%s.pyc" % (source.basename.removesuffix(".py"), VERSION.replace(".", ""))
        outputs.append(ctx.actions.declare_file(("%s/__pycache__/%s" % (folder, name)).lstrip("/")))
        arguments.add(source).add(outputs[-1])
    ctx.actions.run(
        executable = PYTHON,
        arguments = [arguments],
        inputs = ctx.files.srcs,
        outputs = outputs,
        mnemonic = "PyCompile",
    )
    return outputs

def _py_library(ctx):
    runfiles = _runfiles(ctx, _bytecode(ctx) if ctx.attr.precompile else [])
    return [
        DefaultInfo(files = depset(ctx.files.srcs + ctx.files.data), runfiles = runfiles),
        PyImportsInfo(imports = _imports(ctx)),
    ]

def _py_program(ctx):
    roots = [path if path.startswith("/") else "$root/" + path for path in _imports(ctx).to_list()]
    launcher = ctx.actions.declare_file(ctx.label.name)
    script = _LAUNCHER.format(
        workspace = ctx.workspace_name,
        path = ":".join(["$root"] + roots),
        python = PYTHON,
        sanitizers = _SANITIZERS if ctx.var.get("sanitize") == "true" else "",
        main = ctx.file.main.short_path,
    )
    ctx.actions.write(launcher, script, is_executable = True)
    return [
        DefaultInfo(executable = launcher, runfiles = _runfiles(ctx, [ctx.file.main])),
        RunEnvironmentInfo(environment = ctx.attr.env),
    ]

py_library = rule(
    implementation = _py_library,
    attrs = _LIBRARY_ATTRIBUTES | {"precompile": attr.bool(doc = "Whether programs get bytecode.")},
)
py_binary = rule(implementation = _py_program, attrs = _PROGRAM_ATTRIBUTES, executable = True)
py_test = rule(implementation = _py_program, attrs = _PROGRAM_ATTRIBUTES, test = True)
