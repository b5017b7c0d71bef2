"""The interface of every learned model. That of models of tables is in `base`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

# What a model is used for, which decides the data that it is given and how it is scored.
Kind = Literal[
    "table", "detector", "segmenter", "keypoints", "image classifier", "sequence classifier"
]


class Model:
    """All that an estimator learns. It is replaced by the next fit, and never changed."""

    kind: ClassVar[Kind]
    noun: ClassVar[str] = "model"  # for messages

    def sizes(self) -> dict[str, int]:
        """Counts of its parts, such as `n_trees`."""
        raise NotImplementedError

    def describe(self) -> "Description":
        """Of every kind but a model of tables, whose description also needs its estimator."""
        raise NotImplementedError

    def to_state(self) -> dict[str, Any]:
        """Plain values and arrays. Their keys are the file format."""
        raise NotImplementedError

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The state may be damaged: raises ValueError unless all that kernels rely on holds."""
        raise NotImplementedError

    def check_loaded(self, parameters: Mapping[str, Any]) -> None:
        """Raise ValueError if a model from a file passes a limit in its estimator's parameters."""


class Description(NamedTuple):
    """What `fw.describe` says of a model, after its class and parameters."""

    facts: dict[str, Any]  # plain values, its sizes among them
    rows: Sequence[tuple[str, str]] = ()  # for people: a title and a text
    targets: Sequence[str] = ()
    classes: Sequence[list[Any]] = ()


class ImageModel(Model):
    """A model that predicts from a user's arrays or image files."""

    noun = "model of images"


def full_name(estimator: Any) -> str:
    """Such as "sklearn's RandomForestClassifier", since Fernwood has one of that name too."""
    return f"{type(estimator).__module__.partition('.')[0]}'s {type(estimator).__name__}"
