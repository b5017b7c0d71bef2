"""A classifier of signals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data.checks import check_names
from .._data.sequences import read_sequences
from .._engine.arrays import require
from .._engine.sequences.batch import Sequences
from .._engine.sequences.features import SequenceFeatures
from .._runtime.threads import run_all
from .._text import counted
from .model import Description
from .stacked import StackedModel


@dataclass(frozen=True, eq=False)
class SequenceModel(StackedModel):
    features: SequenceFeatures
    channel_names: list[str] | None

    kind = "sequence classifier"
    noun = "classifier of sequences"

    def predict_proba(self, sequences: Sequences, n_threads: int) -> np.ndarray:
        def of_block(block: Sequences) -> np.ndarray:
            codes, _, table = self.features.of(block)
            return self.probabilities_of(codes, table)

        return np.concatenate(run_all(of_block, self.features.blocks(sequences), n_threads))

    def read(self, X: Any) -> Sequences:
        """A user's sequences, once they are checked against those of training."""
        (sequences, names, width), features = read_sequences(X), self.features
        if len(sequences.values) != len(features.centres):
            raise ValueError(
                f"X has {counted(len(sequences.values), 'channel')}, but the model has learned "
                f"{len(features.centres):,}; give it the shape (cases, channels, length), "
                "and a single case as [case]."
            )
        if names and self.channel_names:
            check_names(names, self.channel_names, "SequenceClassifier")
        # In a table, another number of columns is likelier a mistake than another length.
        if width and not features.is_ragged and features.length not in (width, *sequences.lengths):
            raise ValueError(
                f"X has {width} features, but SequenceClassifier is expecting {features.length} "
                "features as input. To classify sequences of another length, give list(X)."
            )
        return sequences

    @property
    def channel_labels(self) -> list[str]:
        return self.channel_names or list(map(str, range(len(self.features.centres))))

    def importances(self) -> np.ndarray:
        credits = self.features.by_channel_and_time(self.stack.importances())
        return credits / (credits.sum() or 1)

    def describe(self) -> Description:
        common, length = super().describe(), self.features.length
        shares = self.importances().sum(axis=1).tolist()
        names = self.channel_labels
        channels = [
            {"name": name, "importance": one} for name, one in zip(names, shares, strict=True)
        ]
        rows = [("Length", f"{'about ' * self.features.is_ragged}{length:,}")]
        if len(shares) > 1:
            leading = np.argsort(shares)[::-1][:10]
            rows.append(("Channels", ", ".join(f"{names[i]} ({shares[i]:.0%})" for i in leading)))
        facts = common.facts | {"length": length, "channels": channels}
        return common._replace(facts=facts, rows=[*rows, *common.rows])

    def to_state(self) -> dict[str, Any]:
        own = {"features": self.features.to_state(), "channel_names": self.channel_names}
        return super().to_state() | own

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        features, names = SequenceFeatures.from_state(state["features"]), state["channel_names"]
        if names is not None:
            is_text = all(isinstance(name, str) for name in names)
            require(is_text and len(names) == len(features.centres), "its names are damaged")
        _, edges, table = features.of(Sequences.joined([features.centres[:, None]]))
        return cls(*cls.shared_fields(state, edges, table.shape[1]), features, names)
