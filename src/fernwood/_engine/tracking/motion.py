"""Interacting multiple models (Blom and Bar-Shalom): a few Kalman filters for each object.

A *point* is a box's centre and the logarithms of its sides. Each of those four axes has a value
and a velocity. Noise is stated in the object's own size, so nothing depends on the resolution.
"""

from typing import NamedTuple, Self

import numpy as np

# The modes are steady, turning and erratic. Their rows are the four axes; time is in frames.
# Deviations of the change of velocity, of the first velocity, and of a random walk:
_ACCELERATION = np.array([[0.002, 0.0003], [0.012, 0.002], [0.1, 0.005]]).repeat(2, axis=1)
_FIRST_SPEED = np.array([[0.05, 0.003], [0.2, 0.01], [0.8, 0.03]]).repeat(2, axis=1)
_DRIFT = np.array([[0.005, 0.005], [0.02, 0.02], [0.1, 0.2]]).repeat(2, axis=1)
_FIRST_SHARES = np.array([0.5, 0.35, 0.15])
_SWITCHING = 0.01  # the chance in a frame that the mode is drawn again
_FREEDOM = np.array([6, 1.5])  # of Student's t for the centre and the size: it forgives a stray box


def points_of(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, np.log(boxes[:, 2:])])


def boxes_of(points: np.ndarray) -> np.ndarray:
    sizes = np.exp(points[:, 2:])
    return np.hstack([points[:, :2] - sizes / 2, sizes])


def units_of(points: np.ndarray) -> np.ndarray:
    """For each axis, the length in which its noise is stated."""
    units = np.ones(points.shape)
    units[:, :2] = np.exp(points[:, 2:].mean(axis=1, keepdims=True))
    return units


class Filters(NamedTuple):
    """Arrays are (objects, modes, axes), but for `shares` and `units`."""

    values: np.ndarray
    velocities: np.ndarray
    value_variances: np.ndarray
    covariances: np.ndarray
    velocity_variances: np.ndarray
    shares: np.ndarray  # (objects, modes): the probability of each mode
    units: np.ndarray  # (objects, 1, axes)

    @classmethod
    def at(cls, points: np.ndarray, noise: np.ndarray, flow: np.ndarray) -> Self:
        """New objects. In the steady mode they start with the velocity `flow`."""
        units, zeros = units_of(points)[:, None], np.zeros((len(points), *_ACCELERATION.shape))
        velocities, shares = zeros.copy(), np.tile(_FIRST_SHARES, (len(points), 1))
        velocities[:, 0, :2] = flow
        spreads = zeros + (noise * units) ** 2, zeros, (_FIRST_SPEED * units) ** 2
        return cls(zeros + points[:, None], velocities, *spreads, shares, units)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(part[rows] for part in self))

    def mean(self, of_modes: np.ndarray) -> np.ndarray:
        return np.einsum("nk,nka->na", self.shares, of_modes)

    def predicted(self) -> Self:
        """A frame later. First each filter takes in the others, as the mode may have changed."""
        transitions = (1 - _SWITCHING) * np.eye(len(_FIRST_SHARES)) + _SWITCHING * _FIRST_SHARES
        joint = self.shares[:, :, None] * transitions  # from a mode, to a mode
        shares = joint.sum(axis=1)
        weights = (joint / shares[:, None])[..., None]

        def mixed(pairs: np.ndarray) -> np.ndarray:
            return (weights * pairs).sum(axis=1)

        values, velocities, *spreads = (part[:, :, None] for part in self[:5])
        value, velocity = mixed(values), mixed(velocities)
        apart, faster = values - value[:, None], velocities - velocity[:, None]
        of_value, shared = mixed(spreads[0] + apart * apart), mixed(spreads[1] + apart * faster)
        of_velocity = mixed(spreads[2] + faster * faster)
        push, drift = (_ACCELERATION * self.units) ** 2, (_DRIFT * self.units) ** 2
        return self._replace(
            values=value + velocity,
            velocities=velocity,
            value_variances=of_value + 2 * shared + of_velocity + push / 3 + drift,
            covariances=shared + of_velocity + push / 2,
            velocity_variances=of_velocity + push,
            shares=shares,
        )

    def densities(self, points: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Of each object's point in each mode, times the mode's share; but for a constant."""
        variances = self.value_variances + (noise * self.units) ** 2
        squares = (points[:, None] - self.values) ** 2 / variances
        distances = squares[..., ::2] + squares[..., 1::2]  # of the centre, and of the size
        tails = ((1 + distances / _FREEDOM) ** (-1 - _FREEDOM / 2)).prod(axis=2)
        return self.shares * tails / np.sqrt((variances / self.units**2).prod(axis=2))

    def corrected(self, points: np.ndarray, noise: np.ndarray) -> Self:
        """After a point was seen for each object, with that deviation on each axis."""
        shares = self.densities(points, noise) + 1e-300
        variances = self.value_variances + (noise * self.units) ** 2
        gain, velocity_gain = self.value_variances / variances, self.covariances / variances
        errors = points[:, None] - self.values
        return self._replace(
            values=self.values + gain * errors,
            velocities=self.velocities + velocity_gain * errors,
            value_variances=(1 - gain) * self.value_variances,
            covariances=(1 - gain) * self.covariances,
            velocity_variances=self.velocity_variances - velocity_gain * self.covariances,
            shares=shares / shares.sum(axis=1, keepdims=True),
            units=units_of(points)[:, None],
        )
