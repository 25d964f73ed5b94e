"""The macro that makes test targets."""

load(":gpus.bzl", "GPUS", "only_with")
load(":python.bzl", "py_test")

# With these, XLA makes slow machine code for the CPU, in a third of the time.
QUICK_XLA = {"XLA_FLAGS": "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"}

def _settings(backend, tags):
    """What a target needs for a back end: environment variables, libraries and constraints."""
    is_alone = "multiaccelerator" not in tags
    if backend == "cpu":
        return {"JAX_PLATFORMS": "cpu"}, [], []
    if backend == "xla":
        return {"JAX_PLATFORMS": "cpu", "JAX_CPU_COMPILER": "xla"}, [], []
    if backend == "quick_xla":
        return {"JAX_PLATFORMS": "cpu", "JAX_CPU_COMPILER": "xla"} | QUICK_XLA, [], []
    if backend == "gpu":
        platform = (GPUS + ["cuda"])[0]
        return (
            {"JAX_PLATFORMS": platform, "TEST_ON_ONE_GPU": "1" if is_alone else ""},
            ["//jaxlib/" + platform, "@%s_runtime//:site" % platform] if GPUS else [],
            select({
                "//build_tools:test_on_gpu": [],
                "//conditions:default": ["@platforms//:incompatible"],
            }),
        )
    if backend == "mock_driver":
        env = {
            "JAX_PLATFORMS": "cuda",
            "LD_LIBRARY_PATH": "tests/gpu/mock_driver/lib",
            "XLA_FLAGS": "--xla_gpu_autotune_level=0",  # It would time kernels that do not run.
        }
        return env, ["//tests/gpu/mock_driver"], only_with("cuda")
    platform = backend.removesuffix("_stand_in")
    env = {
        "JAX_PLATFORMS": platform,
        "ROCM_PATH": "tests/gpu/rocm",
        "STAND_IN_DEVICES": "1" if is_alone else "8",
    }
    return env, ["//tests/gpu:" + backend], only_with(platform)

def jax_test(name, srcs = None, backends = ["cpu", "gpu"], deps = [], shard_count = 1, tags = [], env = {}, **kwargs):
    """Makes the pytest targets NAME_cpu and NAME_gpu.

    A `_gpu` target is skipped without `--config=gpu`. With it, the target can only use the GPU,
    so it fails where there is none. Each shard gets one of the visible GPUs, unless the target has
    the tag "multiaccelerator".

    Args:
      name: the stem of the targets' names.
      srcs: the test files. The default is NAME.py.
      backends: the back ends to make targets for: "cpu", "gpu", "cuda_stand_in", "rocm_stand_in",
        "mock_driver", "xla", which is the CPU without our own compiler, and "quick_xla", which is
        that with QUICK_XLA.
      deps: libraries beyond jax, pytest and the shared test code.
      shard_count: how many processes share the test cases.
      tags: beyond the name of the back end.
      env: more environment variables.
      **kwargs: passed to each target.
    """
    srcs = srcs or [name + ".py"]
    for backend in backends:
        variables, libraries, constraints = _settings(backend, tags)
        py_test(
            name = "%s_%s" % (name, backend),
            main = "//build_tools:run_pytest.py",
            srcs = srcs,
            args = ["%s/%s" % (native.package_name(), source) for source in srcs],
            deps = deps + libraries + ["//jax", "//tests:support"],
            env = env | variables,
            shard_count = shard_count,
            tags = [backend] + tags,
            target_compatible_with = constraints,
            **kwargs
        )
