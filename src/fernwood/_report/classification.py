"""How well a classifier of images or of sequences does, and its worst mistakes."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.images.class_folders import labelled_images, on_readable
from .._data.images.planes import is_path
from .._estimator import model_of
from .._io.columns import positions_in
from .._models.base import class_number
from .._models.decision import usual_positive
from .._models.image_classifier import ImageClassifierModel
from .._models.sequences import SequenceModel
from .._models.stacked import StackedModel
from .._runtime.threads import thread_count
from .._text import Report, counted, format_table, printable
from .._warnings import warn
from .class_scores import MOST_CLASSES_SHOWN, class_outcomes, plain_label, score_classes

_MOST_MISTAKES, _MOST_MISTAKES_PRINTED = 24, 10
_REMEDY = 'train with\na higher class_weight for it, or with "balanced".'
_MOST_CHECKED = 64  # for being training examples


class ScoredExamples(NamedTuple):
    model: StackedModel
    examples: Sequence[Any]  # images as the user gave them, or (channels, length) arrays
    labels: np.ndarray
    probabilities: np.ndarray
    share_learned: float  # about; of the examples, those that the model was trained on
    channel_order: str = "rgb"

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any = None, **options: Any) -> "ScoredExamples":
        model = model_of(estimator, StackedModel)
        score: Any = cls._of_sequences if isinstance(model, SequenceModel) else cls._of_images
        known = set() if isinstance(model, SequenceModel) else {"split", "channel_order", "verbose"}
        if unknown := options.keys() - known:
            raise TypeError(f"evaluate does not take {min(unknown)!r} for a {model.noun}.")
        return score(model, X, y, thread_count(estimator.n_jobs), **options)

    @classmethod
    def _of_images(
        cls,
        model: ImageClassifierModel,
        images: Any,
        labels: Any,
        n_threads: int,
        split: str | None = None,
        channel_order: str = "rgb",
        verbose: int = 0,
    ) -> "ScoredExamples":
        def scored(images: Sequence[Any], labels: Any) -> "ScoredExamples":
            labels = model.as_own(labels, len(images))
            probabilities = model.predict_proba(images, channel_order, n_threads, verbose)
            share = model.share_learned(model.codes(_some(images), channel_order))
            return cls(model, images, labels, probabilities, share, channel_order)

        given = labelled_images(images, labels, split, ["test", "val"], model.classes)
        return on_readable(scored, n_threads, *given)

    @classmethod
    def _of_sequences(
        cls, model: SequenceModel, X: Any, y: Any, n_threads: int
    ) -> "ScoredExamples":
        sequences = model.read(X)
        cases = list(map(sequences.case, range(len(sequences.lengths))))
        labels = model.as_own(y, len(cases))
        codes = model.features.of_all(sequences.joined(list(_some(cases))), n_threads)[0]
        probabilities = model.predict_proba(sequences, n_threads)
        return cls(model, cases, labels, probabilities, model.share_learned(codes))

    def scores(self, positive: Any = None) -> Report:
        classes, predicted = self.model.classes, self.probabilities.argmax(axis=1)
        true = positions_in(classes.tolist(), self.labels.tolist())
        outcomes = class_outcomes(self.probabilities, predicted, true)
        usual = usual_positive(classes, self.model.stack.counts)
        number = usual if positive is None else class_number(classes, positive)
        scores = score_classes(self.labels, outcomes, classes, number, None, remedy=_REMEDY)
        if self.share_learned:
            warn(
                f"The model was trained on about {self.share_learned:.0%} of these examples, so it "
                "scores too well; use others, or read its held-out score."
            )
        wrong = np.flatnonzero(predicted != true)
        surest = wrong[np.argsort(-self.probabilities[wrong].max(axis=1), kind="stable")]
        mistakes = list(map(self._mistake, surest[:_MOST_MISTAKES].tolist()))
        parts = [str(scores), _wide_confusion(scores), _listed(mistakes, len(wrong))]
        return Report(scores | {"mistakes": mistakes}, "\n\n".join(filter(None, parts)))

    def _mistake(self, index: int) -> dict[str, Any]:
        example, probabilities = self.examples[index], self.probabilities[index]
        return {
            "index": index,
            "file": os.fsencode(example).decode(errors="replace") if is_path(example) else None,
            "true": plain_label(self.labels[index]),
            "predicted": plain_label(self.model.classes.tolist()[probabilities.argmax()]),
            "probability": float(probabilities.max()),
        }


def _some(examples: Sequence[Any]) -> Sequence[Any]:
    return examples[:: -(-len(examples) // _MOST_CHECKED)]


def _wide_confusion(scores: Report) -> str:
    """With numbers for headings, if the classes' names were too long for their own table."""
    labels = [one["label"] for one in scores["classes"]]
    if len(labels) > MOST_CLASSES_SHOWN or "  predicted:" in str(scores):
        return ""
    rows = [["true \\ predicted", *range(1, len(labels) + 1)]]
    for number, (label, counts) in enumerate(zip(labels, scores["confusion"], strict=True), 1):
        rows.append([f"{number:>2} {printable(label, 20)}", *(count or "." for count in counts)])
    return format_table(rows)


def _listed(mistakes: list[dict[str, Any]], n_wrong: int) -> str:
    rows = [[f"surest of {counted(n_wrong, 'mistake')}", "true", "predicted", "probability"]]
    for one in mistakes[:_MOST_MISTAKES_PRINTED]:
        name = one["file"] or f"example {one['index']}"
        rows.append([name, str(one["true"]), str(one["predicted"]), one["probability"]])
    return format_table(rows, n_left=3) if mistakes else ""
