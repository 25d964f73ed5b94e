"""The wheels, unpacked and used away from the sources. ci/nightly tries pip itself."""

import base64
import email
import hashlib
import os
import re
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

BUILD = Path(__file__).parent
SETS = {name: sorted((BUILD / name).glob("jax*.whl")) for name in ("dist", "standalone")}
GPUS = os.environ["GPUS"].split()
GPU_WHEELS = sorted((BUILD / "dist").glob("javelin_*.whl"))


def metadata(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = [name for name in archive.namelist() if name.endswith("/METADATA")]
        return email.message_from_bytes(archive.read(name))


def test_names_and_requirements():
    jax, jaxlib = SETS["dist"]
    version, tag = metadata(jax)["Version"], "cp{}{}".format(*sys.version_info)
    assert re.fullmatch(r"0\.12\.1\+javelin\.\d+", version)
    assert jax.name == f"jax-{version}-py3-none-any.whl"
    assert jaxlib.name == f"jaxlib-{version}-{tag}-{tag}-manylinux_2_28_x86_64.whl"
    assert f"jaxlib=={version}" in metadata(jax).get_all("Requires-Dist")
    assert "jaxlib" not in str(metadata(*SETS["standalone"]).get_all("Requires-Dist"))


def test_the_constraints_pin_the_wheels_beside_them():
    _, *lines = (BUILD / "dist" / "constraints.txt").read_text().splitlines()
    pins = ["{Name}=={Version}".format_map(metadata(wheel)) for wheel in SETS["dist"]]
    assert lines == ["--find-links .", *pins]


def test_each_configured_gpu_has_a_small_wheel_that_its_extra_requires():
    requirements = metadata(SETS["dist"][0]).get_all("Requires-Dist")
    for gpu, wheel in zip(GPUS, GPU_WHEELS, strict=True):
        fields = metadata(wheel)
        assert f"{fields['Name']}=={fields['Version']}; extra == '{gpu}'" in requirements
        assert fields["Requires-Dist"].startswith(f"jax-{gpu}")
        assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
        assert wheel.stat().st_size < 1 << 20
        with zipfile.ZipFile(wheel) as archive:
            library = archive.read(f"_javelin_{gpu}/kernels.so")
        # Each architecture has its own copy of the device code.
        assert library.count(b"Permute.kd" if gpu == "rocm" else b".text.Permute") >= 6


@pytest.mark.parametrize(
    "wheel", SETS["dist"] + SETS["standalone"] + GPU_WHEELS, ids=lambda wheel: wheel.name
)
def test_contents_are_recorded_and_tell_nothing_of_the_build(wheel):
    with zipfile.ZipFile(wheel) as archive:
        *files, record = archive.infolist()
        recorded = dict(line.split(",")[:2] for line in archive.read(record).decode().splitlines())
        for file in files:
            contents = archive.read(file)
            digest = (
                base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).decode().rstrip("=")
            )
            assert recorded[file.filename] == f"sha256={digest}"
            assert file.date_time == (1980, 1, 1, 0, 0, 0)
            assert os.fsencode(Path(sys.prefix).parent) not in contents
            if file.filename.endswith(".so"):
                assert max(map(int, re.findall(rb"GLIBC_2\.(\d+)", contents))) <= 28
                assert b"libstdc++.so" not in contents


@pytest.mark.parametrize("name", SETS)
def test_the_wheel_with_ducc_carries_its_notice(name):
    with zipfile.ZipFile(SETS[name][-1]) as archive:
        assert "_javelin/native.so" in archive.namelist()
        (notice,) = [path for path in archive.namelist() if path.endswith("/licenses/ducc/NOTICE")]
        assert b"Redistributions in binary form" in archive.read(notice)


@pytest.fixture(params=SETS)
def site(request, tmp_path):
    for wheel in SETS[request.param]:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(tmp_path)
    return tmp_path


def printed(site, code):
    dependencies = [path for path in sys.path if not path.startswith(str(BUILD.parent))]
    variables = {"PYTHONPATH": os.pathsep.join([str(site), *dependencies])}
    command = [sys.executable, "-P", "-c", textwrap.dedent(code)]
    return subprocess.check_output(command, env=variables, text=True).split()


def test_works_whatever_else_is_called_jaxlib(site):
    (site / "jaxlib").mkdir(exist_ok=True)
    (site / "jaxlib" / "__init__.py").write_text("raise ImportError('not ours')")
    code = """
        import jax, _javelin, jaxlib.xla_client
        print(jax.jit(jax.grad(lambda x: x**3))(2.0), jax.__file__, _javelin.__file__)
    """
    files = [str(site / package / "__init__.py") for package in ("jax", "_javelin")]
    assert printed(site, code) == ["12.0", *files]


def test_jaxlib_can_be_imported_first(site):
    code = """
        from jaxlib.xla_client import Device
        import jaxlib, jax
        print(Device is jax.Device, jaxlib.__version__)
    """
    assert printed(site, code) == ["True", "0.12.1"]
