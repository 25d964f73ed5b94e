"""More names for one file."""

def _links(ctx):
    for output in ctx.outputs.outs:
        ctx.actions.symlink(output = output, target_file = ctx.file.target)

links = rule(
    implementation = _links,
    attrs = {
        "outs": attr.output_list(),
        "target": attr.label(allow_single_file = True),
    },
)
