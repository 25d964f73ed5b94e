"""Pickles name our modules, and must open after those have moved."""

import base64
import operator
import pickle

import jax
import jax.numpy as jnp
from jax.example_libraries import optimizers

VERSION_1 = """
gASVggEAAAAAAABdlCiMD19qYXZlbGluLm5hdGl2ZZSMEHVucGlja2xlX3RyZWVkZWaUk5RdlCgoSwBLAE5OdJQoSwJLAU5O
dJQoSwRLAE4pdJQoSwZLAowYamF4Ll9zcmMuYmFzZS50cmVlX25vZGVzlIwHUGFydGlhbJSTlIwJX29wZXJhdG9ylIwDYWRk
lJOUdJRlhZRSlGgDXZQoKEsASwBOTnSUKEsASwBOTnSUKEsASwBOTnSUKEsDSwNOTnSUKEsCSwFOTnSUKEsGSwGMFmpheC5f
c3JjLm5uLm9wdGltaXplcnOUjA5PcHRpbWl6ZXJTdGF0ZZSTlGgDXZQoKEsASwBOTnSUKEsESwFOjAF3lIWUdJRlhZRSlGgD
XZQoKEsASwBOTnSUKEsASwBOTnSUKEsASwBOTnSUKEsCSwNOTnSUZYWUUpSFlIaUdJRlhZRSlIwMamF4LnNoYXJkaW5nlIwN
UGFydGl0aW9uU3BlY5STlIwBYZROjAFilIwBY5SGlIeUUpRlLg==
"""


def test_structures_of_our_own_nodes_open():
    partial, state, spec = pickle.loads(base64.b64decode(VERSION_1))
    assert partial.unflatten([2])(3) == 5
    assert partial == jax.tree.structure(jax.tree_util.Partial(operator.add, 1))
    assert state == jax.tree.structure(optimizers.adam(0.1)[0]({"w": jnp.ones(2)}))
    assert spec == jax.P("a", None, ("b", "c"))
