"""Machine operations for kernels; see ``papar_flows.kernels.simd``."""

import sys

from papar_flows.kernels import simd
from papar_flows.kernels.simd import *  # noqa: F403

# One module under both names, since the compiler knows it by its identity.
sys.modules[__name__] = simd
