"""Special functions. docs/special-functions.md gives their accuracy."""

from jax._src.base.source import publish as _publish
from jax._src.nn.categorical import logsumexp
from jax._src.scipy.special.airy import airy, airye
from jax._src.scipy.special.bessel.any_order import (
    bessel_jn,
    iv,
    ive,
    jn,
    jv,
    jve,
    kn,
    kv,
    kve,
    yn,
    yv,
    yve,
)
from jax._src.scipy.special.bessel.lowest import i0, i0e, i1, i1e, j0, j1, k0, k0e, k1, k1e, y0, y1
from jax._src.scipy.special.bessel.spherical import (
    spherical_in,
    spherical_jn,
    spherical_kn,
    spherical_yn,
)
from jax._src.scipy.special.beta_quantile import betainccinv, betaincinv
from jax._src.scipy.special.carlson import elliprc, elliprd, elliprf, elliprg, elliprj
from jax._src.scipy.special.cosine import cosm1
from jax._src.scipy.special.elliptic import ellipe, ellipeinc, ellipk, ellipkinc, ellipkm1
from jax._src.scipy.special.faddeeva import dawsn, erfcx, fresnel, wofz
from jax._src.scipy.special.gamma import (
    bernoulli,
    beta,
    betaln,
    comb,
    digamma,
    factorial,
    gamma,
    gammaln,
    gammasgn,
    loggamma,
    multigammaln,
    poch,
    polygamma,
    zeta,
)
from jax._src.scipy.special.hypergeometric.gauss import hyp2f1
from jax._src.scipy.special.hypergeometric.kummer import hyp1f1
from jax._src.scipy.special.incomplete import (
    betainc,
    gammainc,
    gammaincc,
    gammainccinv,
    gammaincinv,
)
from jax._src.scipy.special.information import (
    boxcox,
    boxcox1p,
    entr,
    expit,
    kl_div,
    logit,
    rel_entr,
    xlog1py,
    xlogy,
)
from jax._src.scipy.special.integrals import exp1, expi, expn, sici, spence
from jax._src.scipy.special.lambert import lambertw
from jax._src.scipy.special.legendre import lpmn, lpmn_values, sph_harm_y
from jax._src.scipy.special.normal import (
    erf,
    erfc,
    erfcinv,
    erfinv,
    log_ndtr,
    ndtr,
    ndtri,
    ndtri_exp,
    owens_t,
)
from jax._src.scipy.special.softmax import log_softmax, softmax

_publish(globals())
