"""How much of everything a stage uses. The figures were chosen on validation data."""

from typing import NamedTuple

from ...boosting.runs import Rules


class Recipe(NamedTuple):
    kind: str
    n_stages: int
    max_depth: int
    stage_size: int  # the most trees
    learning_rate: float
    n_positives: int
    n_negatives: int
    pool_size: int  # features that a stage codes
    features_a_level: int  # and that one level of a tree tries
    rows_a_tree: int
    most_windows: float  # that a stage examines to find its negatives
    hit_rate: float = 0.995
    false_alarm_rate: float = 0.5
    haar_shapes: str = "extended"
    rules: Rules = Rules()


RECIPES = {
    "channels": Recipe("channels", 20, 3, 96, 0.3, 24_000, 24_000, 16_384, 2048, 6000, 4e8),
    "haar": Recipe("haar", 24, 1, 300, 1.0, 16_000, 12_000, 32_768, 8192, 5000, 6e8),
    "lbp": Recipe("lbp", 20, 1, 40, 1.0, 16_000, 12_000, 4096, 2048, 16_000, 2e8),
}
