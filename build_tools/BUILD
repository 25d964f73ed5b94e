exports_files([
    "bazel.py",
    "fetch.py",
    "make_wheel.py",
    "pep517.py",
    "run_pytest.py",
])

config_setting(
    name = "test_on_gpu",
    define_values = {"test_on_gpu": "true"},
    visibility = ["//visibility:public"],
)
