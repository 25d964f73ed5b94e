import netket as nk
import numpy as np
from numpy.testing import assert_allclose


def test_variational_monte_carlo_finds_the_ground_state(x64):
    spins = nk.hilbert.Spin(0.5, 4)
    hamiltonian = nk.operator.IsingJax(spins, nk.graph.Chain(4), h=1.0, J=-1.0)
    machine, sampler = nk.models.RBM(alpha=1), nk.sampler.MetropolisLocal(spins)
    state = nk.vqs.MCState(sampler, machine, n_samples=1024, seed=0, sampler_seed=0)
    reconfiguration = nk.optimizer.SR(diag_shift=0.1)
    sgd = nk.optimizer.Sgd(0.05)
    driver = nk.VMC(hamiltonian, sgd, variational_state=state, preconditioner=reconfiguration)
    driver.run(60, out=None, show_progress=False)
    lowest = np.linalg.eigvalsh(hamiltonian.to_dense())[0]
    assert_allclose(state.expect(hamiltonian).mean, lowest, atol=0.1)
