"""Mathematics that NumPy lacks."""

import math

from engine.kernels.jit import Array, kernel


@kernel("in f8, b1, out f8")
def gamma(values: Array, logarithm: bool, out: Array) -> None:
    for row in range(len(out)):
        out[row] = math.lgamma(values[row]) if logarithm else math.gamma(values[row])
