"""The back end behind `pip install .`, without Bazel."""

import subprocess

import pep517
import pytest


def test_the_build_gets_none_of_the_outer_pips_settings(monkeypatch, tmp_path):
    """With them, the pip that fetches sources into an empty cache looks for its back end here."""

    def refuse(command, env, check):
        raise subprocess.SubprocessError(env)

    outer = {"PYTHONPATH", "_PYPROJECT_HOOKS_BACKEND_PATH", "PEP517_BACKEND_PATH"}
    for name in (*outer, "PIP_INDEX_URL", "JAVELIN_BUILD_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(subprocess, "run", refuse)
    with pytest.raises(subprocess.SubprocessError) as raised:
        pep517.build_wheel(str(tmp_path))
    (environment,) = raised.value.args
    assert outer.isdisjoint(environment) and environment["PIP_INDEX_URL"] == str(tmp_path)
