"""Every function that is measured, in the order of the manual's table."""

from tests.special.bessel_functions import BESSEL_FUNCTIONS
from tests.special.densities import DENSITIES
from tests.special.functions import FUNCTIONS

ROWS = FUNCTIONS + BESSEL_FUNCTIONS + DENSITIES
