"""Calls cost the same at any depth of Python's stack."""

import resource

import jax  # noqa: F401, which loads the native code.


def page_faults_of_calls_at(depth):
    if depth:
        return page_faults_of_calls_at(depth - 1)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(500):
        roomy()
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


def roomy(a=0, b=0, c=0, d=0, e=0, f=0, g=0, h=0, i=0, j=0, k=0, m=0):
    """Its frame is larger than its caller's, so that at some depth it begins a block."""


def test_no_depth_maps_memory_for_each_call():
    assert max(map(page_faults_of_calls_at, range(400))) < 100
