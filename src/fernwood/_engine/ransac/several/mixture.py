"""Several models as a mixture, fitted by expectation maximisation (EM).

A point is an outlier, spread evenly, or belongs to a structure, whose residuals follow Student's t
with a scale of its own. Its prior is partly the structures' shares among its neighbours, and partly
their shares of all points. The data decide how much of each, so structures may be intermingled.
Densities count that of an outlier as 1.
"""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.threads import checkpoint
from .neighbours import means_around
from .sample import Sample

_MOST_COHERENCE = 0.95
_LEAST_MEMBERSHIP = 0.02
_COST_OF_A_POINT = 1.0  # of a minimal sample, in nats
_THRESHOLDS = 3.0, 12.0  # the least and the most, in scales of the noise


class Structure(NamedTuple):
    model: np.ndarray
    scale: float  # of its noise
    errors: np.ndarray  # squared, at the sample's points

    def density(self, sample: Sample, errors: np.ndarray | None = None) -> np.ndarray:
        errors = self.errors if errors is None else errors
        falloff = 1 + errors * (1 / (sample.freedom * self.scale**2))
        return self.peak(sample) * falloff ** (-(sample.freedom + sample.traits.n_axes) / 2)

    def peak(self, sample: Sample) -> float:
        half = sample.traits.n_axes / 2
        shape = (
            math.gamma(sample.freedom / 2 + half)
            / math.gamma(sample.freedom / 2)
            / math.gamma(half + 1)
        )
        return shape * (min(sample.extent / self.scale, 1e50) ** 2 / sample.freedom) ** half

    def cost(self, sample: Sample) -> float:
        """Of stating the model, in nats: what its minimal sample gains by fitting exactly."""
        return sample.task.sample_size * (math.log(max(self.peak(sample), 1)) + _COST_OF_A_POINT)

    def threshold(self, sample: Sample, odds: float) -> float:
        """Where a point is as likely an outlier, if the structure has `odds` points for each."""
        falloff = (odds * self.peak(sample)) ** (2 / (sample.freedom + sample.traits.n_axes))
        return self.scale * float(
            np.clip(math.sqrt(sample.freedom * max(falloff - 1, 0)), *_THRESHOLDS)
        )

    def refitted(self, sample: Sample, memberships: np.ndarray) -> "Structure | None":
        """One step of EM. None if too few points are left."""
        count, size, run = memberships.sum(), sample.task.sample_size, sample.run
        if not count > size + 1:
            return None
        weights = memberships / (sample.freedom + self.errors / self.scale**2)
        weights[memberships < _LEAST_MEMBERSHIP] = 0.0
        if np.count_nonzero(weights) <= size:
            return None
        run.model[:] = self.model
        run.fit_weighted(weights)
        errors = errors_of(run.errors)
        variance = weights @ errors / weights.sum() / sample.traits.n_axes * count / (count - size)
        return Structure(run.model.copy(), sample.scale(run.model, math.sqrt(variance)), errors)


def errors_of(errors: np.ndarray) -> np.ndarray:
    """A copy without NaN or infinity."""
    return np.fmin(errors, 1e200)


class Mixture(NamedTuple):
    sample: Sample
    structures: list[Structure]
    memberships: np.ndarray  # (1 + structures, points); the outliers come first
    coherence: float  # the neighbours' part in a point's prior
    densities: np.ndarray  # of the points

    @classmethod
    def empty(cls, sample: Sample, coherence: float = 0.5) -> "Mixture":
        return cls(sample, [], np.ones((1, len(sample.rows))), coherence, np.ones(len(sample.rows)))

    @property
    def score(self) -> float:
        """The pseudo-log-likelihood, less the cost of the models."""
        costs = sum(structure.cost(self.sample) for structure in self.structures)
        return float(np.log(self.densities).sum()) - costs

    def priors(self, memberships: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, ...]:
        """The two parts of the prior of points with these neighbours."""
        shares = (memberships.sum(axis=1, keepdims=True) + 1) / (memberships.shape[1] + 2)
        return self.coherence * means_around(memberships, neighbours), (1 - self.coherence) * shares

    def reassigned(self, n_steps: int) -> "Mixture":
        """The expectation step, repeated because neighbours depend on each other."""
        ones, mixture = np.ones(len(self.densities)), self
        fits = np.array([ones, *(one.density(self.sample) for one in self.structures)])
        for _ in range(n_steps):
            local, overall = mixture.priors(mixture.memberships, self.sample.neighbours)
            local *= fits
            joint = local + overall * fits
            densities = joint.sum(axis=0)
            coherence = float((local.sum(axis=0) / densities).mean())
            coherence = min(coherence, _MOST_COHERENCE) if self.structures else self.coherence
            mixture = Mixture(self.sample, self.structures, joint / densities, coherence, densities)
        return mixture

    def refitted(self, n_steps: int) -> "Mixture":
        mixture = self
        for _ in range(n_steps):
            checkpoint()
            pairs = zip(mixture.structures, mixture.memberships[1:], strict=True)
            structures = [one.refitted(self.sample, memberships) for one, memberships in pairs]
            memberships = mixture.memberships[[True, *(one is not None for one in structures)]]
            mixture = mixture._replace(
                structures=[*filter(None, structures)], memberships=memberships
            )
            mixture = mixture.reassigned(1)
        return mixture

    def added(self, structure: Structure, memberships: np.ndarray) -> "Mixture":
        joined = np.vstack([self.memberships * (1 - memberships), memberships])
        return self._replace(structures=[*self.structures, structure], memberships=joined)

    def removed(self, place: int, heir: int = -1) -> "Mixture":
        """Without one structure, whose points go to another, or else to the outliers."""
        memberships = self.memberships.copy()
        memberships[1 + heir] += memberships[1 + place]
        structures = self.structures[:place] + self.structures[place + 1 :]
        return self._replace(
            structures=structures, memberships=np.delete(memberships, 1 + place, 0)
        )
