load("//build_tools:cc.bzl", "cc_library")

DUCC_OPTIONS = [
    "-DDUCC0_CUSTOM_LOWLEVEL_THREADING",
    "-Ijaxlib/cpu/fft",
]

cc_library(
    name = "ducc_headers",
    hdrs = [
        "ducc.h",
        "ducc0_custom_lowlevel_threading.h",
    ],
    deps = ["//third_party/ducc"],
)

INSTRUCTION_SETS = {
    # Few processors still lack AVX2. Optimizing fully for them would add a tenth to the build.
    "Sse2": ["-O1"],
    "Avx2": [
        "-O3",
        "-mavx2",
        "-mfma",
        "-ffp-contract=fast",
    ],
}

VARIANTS = [
    (real, instructions)
    for real in ("float", "double")
    for instructions in INSTRUCTION_SETS
]

# These are slow to compile, so they depend on as little as can be. The code is ducc's, and would
# take many minutes with the sanitizers.
[cc_library(
    name = "ducc_%s_%s" % (real, instructions),
    srcs = ["ducc.cc"],
    copts = DUCC_OPTIONS + INSTRUCTION_SETS[instructions] + [
        "-DJAVELIN_REAL=" + real,
        "-DJAVELIN_ENTRY=Ducc%sOn%s" % (
            real.title(),
            instructions,
        ),
    ],
    only_symbol = "Ducc%sOn%s" % (
        real.title(),
        instructions,
    ),
    sanitize = False,
    deps = [":ducc_headers"],
) for real, instructions in VARIANTS]

cc_library(
    name = "fft",
    srcs = [
        "ducc_support.cc",
        "fft.cc",
    ],
    copts = DUCC_OPTIONS + ["-O3"],
    visibility = ["//jaxlib:__subpackages__"],
    deps = [
        ":ducc_headers",
        "//jaxlib/cpu:support",
    ] + [":ducc_%s_%s" % variant for variant in VARIANTS],
)
