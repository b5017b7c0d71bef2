"""The sizes and rates of a cascade's training. The defaults were chosen on validation data."""

from typing import NamedTuple

from ...boosting.runs import BoostingRules
from .patches import BLOCK

_CODES_SHARE, _PATCHES_SHARE = 0.45, 0.15  # of the memory limit
_COPIES_PER_PATCH = 4
_FEWEST_FEATURES, _FEWEST_ROWS = 1024, 500


class CascadeParams(NamedTuple):
    kind: str
    n_stages: int
    max_depth: int
    stage_size: int  # the most trees
    learning_rate: float
    n_positives: int
    n_negatives: int
    pool_size: int  # features that a stage bins
    features_per_depth: int  # and that one depth of a tree tries
    rows_per_tree: int
    windows_per_negative: int  # the most that a stage examines
    hit_rate: float
    false_alarm_rate: float = 0.5
    least_hit_rate: float = 0.985  # to which a soft stage may go, to meet `false_alarm_rate`
    min_acceptance: float = 0.0
    haar_shapes: str = "extended"
    rules: BoostingRules = BoostingRules()

    @property
    def most_rows(self) -> int:
        return self.n_positives + self.n_positives // 4 + self.n_negatives + BLOCK


DEFAULT_PARAMS = {
    # A second stage follows, so a short cascade that loses few objects serves best.
    "channels": CascadeParams(
        "channels", 10, 3, 96, 0.3, 8000, 8000, 8192, 1024, 4000, 5000, 0.998, 0.25
    ),
    "haar": CascadeParams("haar", 24, 2, 300, 0.5, 16_000, 8000, 32_768, 8192, 5000, 20_000, 0.995),
    "lbp": CascadeParams("lbp", 22, 1, 80, 0.5, 12_000, 5000, 4096, 2048, 16_000, 16_000, 0.988),
}


def within_memory(params: CascadeParams, patch_bytes: int, limit: float) -> CascadeParams:
    """With a smaller pool, and if need be fewer rows."""
    row_bytes = max(
        _COPIES_PER_PATCH * patch_bytes / _PATCHES_SHARE, _FEWEST_FEATURES / _CODES_SHARE
    )
    share = min(limit / row_bytes / params.most_rows, 1)
    if share < 1 and limit < row_bytes * _FEWEST_ROWS:
        raise ValueError(
            f"A memory_limit of {limit:,.0f} bytes is too little for this window; give at least "
            f"{row_bytes * _FEWEST_ROWS:,.0f}."
        )
    counts = (max(int(share * count), 1) for count in (params.n_positives, params.n_negatives))
    params = params._replace(n_positives=next(counts), n_negatives=next(counts))
    pool_size = min(params.pool_size, _CODES_SHARE * limit / params.most_rows)
    return params._replace(pool_size=int(pool_size) // BLOCK * BLOCK)
