"""Inliers that do not settle a model, because they lie on one line but for their noise."""

import numpy as np

from ..._runtime.kernels import kernel
from .triples import Triple, cross, in_space, minus, plus, scaled

_WIDEST = 4.0  # in variances of the noise


@kernel
def lie_on_a_line(points: np.ndarray, errors: np.ndarray, limit: float) -> bool:
    """Whether inliers of two or three axes are about as near to a line as to the model."""
    count, noise = 0, 0.0
    zero: Triple = 0.0, 0.0, 0.0
    centre = x = y = z = zero  # x, y and z become the rows of the scatter matrix
    for point in range(len(errors)):
        if errors[point] <= limit:
            count, noise = count + 1, noise + errors[point]
            centre = plus(centre, in_space(points, point))
    centre = scaled(centre, 1 / count)
    for point in range(len(errors)):
        if errors[point] <= limit:
            step = minus(in_space(points, point), centre)
            x, y = plus(x, scaled(step, step[0])), plus(y, scaled(step, step[1]))
            z = plus(z, scaled(step, step[2]))
    # The products of pairs of eigenvalues, over their sum, are the lesser ones if one stands out.
    pairs = cross(x, y)[2] + cross(y, z)[0] + cross(z, x)[1]
    return pairs < _WIDEST * noise * (x[0] + y[1] + z[2])
