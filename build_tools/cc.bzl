"""C++ rules on the pinned gcc."""

load("@gcc//:paths.bzl", GCC = "PREFIX")

_TOOLS = GCC + "/bin/x86_64-conda-linux-gnu-"
_COMPILER = _TOOLS + "g++"

_COMPILE_FLAGS = [
    "-std=c++20",
    "-O2",
    "-DNDEBUG",
    "-fPIC",
    "-fvisibility=hidden",
    # The eager engine must round after each operation, on every processor.
    "-ffp-contract=off",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    "-Werror",
    # In kilobytes. Up to here, gcc spends no time on collecting its garbage.
    "--param=ggc-min-heapsize=786432",
    "-pipe",
    "-I.",
    "-ffile-prefix-map=%s=gcc" % GCC,
]

# With the C++ library linked in and hidden, the extension needs only an old glibc. libgcc stays
# shared: glibc ends threads with that unwinder, and a second copy of it would abort.
_LINK_FLAGS = ["-shared", "-static-libstdc++", "-pthread", "-ldl"]

# The checks of virtual tables need a shared C++ library. Instrumented code draws false warnings.
_SANITIZER_FLAGS = [
    "-fsanitize=address,undefined",
    "-fno-sanitize=vptr",
    "-fno-sanitize-recover=all",
    "-fno-omit-frame-pointer",
    "-D_GLIBCXX_ASSERTIONS",
    "-O1",
    "-g1",
    "-w",
]

def _is_sanitized(ctx):
    """Whether `--config=asan` is given."""
    return ctx.var.get("sanitize") == "true"

CcObjectsInfo = provider(
    doc = "What a C++ library gives to those that depend on it, its dependencies included.",
    fields = ["headers", "linkopts", "objects", "system_includes"],
)

def _merged(ctx, field, direct):
    return depset(direct, transitive = [getattr(dep[CcObjectsInfo], field) for dep in ctx.attr.deps])

def _isolated(ctx, objects):
    """One object that shares no inline function with others, since the linker keeps only one copy."""
    output = ctx.actions.declare_file(ctx.label.name + ".o")
    ctx.actions.run_shell(
        command = '"$1"ld -r --force-group-allocation -o "$3" "${@:4}" && "$1"objcopy -G "$2" "$3"',
        arguments = [_TOOLS, ctx.attr.only_symbol, output.path] + [file.path for file in objects],
        inputs = objects,
        outputs = [output],
        mnemonic = "CppIsolate",
    )
    return output

def _translation_units(ctx):
    """Pairs of a file to compile and the sources that it includes."""
    if not ctx.attr.units:
        return [(source, []) for source in ctx.files.srcs]
    units = []
    for number in range(ctx.attr.units):
        sources = ctx.files.srcs[number::ctx.attr.units]
        unit = ctx.actions.declare_file("%s_unit%d.cc" % (ctx.label.name, number))
        ctx.actions.write(unit, "".join(['#include "%s"\n' % source.path for source in sources]))
        units.append((unit, sources))
    return units

def _cc_library(ctx):
    headers = _merged(ctx, "headers", ctx.files.hdrs)
    includes = _merged(ctx, "system_includes", ctx.attr.system_includes)
    objects = []
    for source, included in _translation_units(ctx):
        output = ctx.actions.declare_file("%s.objects/%s.o" % (ctx.label.name, source.basename))
        arguments = ctx.actions.args().add_all(_COMPILE_FLAGS).add_all(ctx.attr.copts)
        arguments.add_all(_SANITIZER_FLAGS if _is_sanitized(ctx) and ctx.attr.sanitize else [])
        arguments.add_all(["-fno-gnu-unique"] if ctx.attr.only_symbol else [])
        arguments.add_all(includes, before_each = "-isystem")
        arguments.add_all(includes, format_each = "-ffile-prefix-map=%s=include")
        arguments.add("-frandom-seed=" + source.short_path).add("-c", source).add("-o", output)
        ctx.actions.run(
            executable = _COMPILER,
            arguments = [arguments],
            inputs = depset([source] + included, transitive = [headers]),
            outputs = [output],
            env = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"},  # Fewer page faults.
            mnemonic = "CppCompile",
            progress_message = "Compiling " + source.short_path,
        )
        objects.append(output)
    if ctx.attr.only_symbol:
        objects = [_isolated(ctx, objects)]
    return [
        DefaultInfo(files = depset(objects)),
        CcObjectsInfo(
            headers = headers,
            linkopts = _merged(ctx, "linkopts", ctx.attr.linkopts),
            objects = _merged(ctx, "objects", objects),
            system_includes = includes,
        ),
    ]

cc_library = rule(
    implementation = _cc_library,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcObjectsInfo]),
        "hdrs": attr.label_list(allow_files = [".h", ".cu"]),
        "linkopts": attr.string_list(doc = "For linking whatever depends on it."),
        "only_symbol": attr.string(doc = "For code that needs a newer processor: all that others may link to."),
        "sanitize": attr.bool(default = True, doc = "Whether `--config=asan` instruments it."),
        "srcs": attr.label_list(allow_files = [".cc"]),
        "system_includes": attr.string_list(doc = "Absolute folders of pinned headers."),
        "units": attr.int(doc = "If set, the sources are joined into so many files, which compiles their headers less often. Their private names must then differ."),
    },
)

def _cc_shared_library(ctx):
    exports = ctx.actions.declare_file(ctx.label.name + ".exports")
    ctx.actions.write(exports, "{ global: %s; local: *; };\n" % "; ".join(ctx.attr.exports))
    objects = _merged(ctx, "objects", [])
    arguments = ctx.actions.args().add_all(objects).add_all(_LINK_FLAGS)
    arguments.add_all(_merged(ctx, "linkopts", []))
    arguments.add_all(_SANITIZER_FLAGS if _is_sanitized(ctx) else ["-s"])
    arguments.add(exports, format = "-Wl,--version-script=%s").add("-o", ctx.outputs.out)
    ctx.actions.run(
        executable = _COMPILER,
        arguments = [arguments],
        inputs = depset([exports], transitive = [objects]),
        outputs = [ctx.outputs.out],
        mnemonic = "CppLink",
        progress_message = "Linking " + ctx.outputs.out.short_path,
    )

cc_shared_library = rule(
    implementation = _cc_shared_library,
    attrs = {
        "deps": attr.label_list(providers = [CcObjectsInfo]),
        "exports": attr.string_list(mandatory = True, doc = "The only symbols left visible."),
        "out": attr.output(mandatory = True),
    },
)
