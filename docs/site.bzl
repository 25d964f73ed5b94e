"""The rule that builds the site."""

def _site(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run(
        executable = ctx.executable.generator,
        arguments = [folder.path],
        outputs = [folder],
        env = {"JAX_PLATFORMS": "cpu", "PYTHONHASHSEED": "0"},
        execution_requirements = {"block-network": ""},
        mnemonic = "Sphinx",
        progress_message = "Building the site",
    )
    return DefaultInfo(files = depset([folder]))

site = rule(
    implementation = _site,
    attrs = {
        # The generator imports jax. As a tool, it would have all C++ compiled a second time.
        "generator": attr.label(executable = True, cfg = "target", mandatory = True),
    },
)
