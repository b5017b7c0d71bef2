"""scikit-learn's callbacks, from its version 1.9. A fit is a task, and so is each member in it."""

import copy
import functools
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from ..._parameters import check_parameters
from ..._runtime.threads import run_all

with suppress(ImportError):  # without `set_callbacks`, no fit is ever watched
    from sklearn.callback import with_callbacks

Fit = TypeVar("Fit", bound=Callable[..., Any])
Member = TypeVar("Member")


class Watch:
    """How a fit goes through its members when nobody watches.

    `learned` gives what the model would have learned if the fit ended there.
    """

    has_stopped = False

    def fit_members(
        self,
        fit_one: Callable[[int], Member],
        seeds: Sequence[int],
        n_threads: int,
        learned: Callable[[list[Member]], Any],
    ) -> list[Member]:
        return run_all(fit_one, seeds, n_threads)

    def rounds(self, count: int, learned: Callable[[], Any]) -> Generator[int, None, None]:
        yield from range(count)


class _Callbacks(Watch):
    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any) -> None:
        metadata = {} if sample_weight is None else {"sample_weight": sample_weight}
        self.model, self.given = model, {"estimator": model, "X": X, "y": y, "metadata": metadata}
        self.context = model._init_callback_context(max_subtasks=model._most_tasks())

    def fit_members(
        self,
        fit_one: Callable[[int], Member],
        seeds: Sequence[int],
        n_threads: int,
        learned: Callable[[list[Member]], Any],
    ) -> list[Member]:
        """Hooks run on this thread and in order, so a stop gives one model on any machine."""
        members: list[Member] = []
        while len(members) < len(seeds) and not self.has_stopped:
            batch = seeds[len(members) : len(members) + n_threads]
            tasks = [self._begin("member") for _ in batch]
            for task, member in zip(tasks, run_all(fit_one, batch, n_threads), strict=True):
                if self.has_stopped:
                    task.call_on_fit_task_end(estimator=self.model)
                else:
                    members.append(member)
                    self._end(task, lambda: learned(list(members)))
        return members

    def rounds(self, count: int, learned: Callable[[], Any]) -> Generator[int, None, None]:
        for round_ in range(count):
            task = self._begin("round")
            try:
                yield round_
            except GeneratorExit:  # the fit ends here, and its own end tells what it has learned
                task.call_on_fit_task_end(estimator=self.model)
                raise
            self._end(task, learned)
            if self.has_stopped:
                return

    def _begin(self, name: str) -> Any:
        return self.context.subcontext(task_name=name).call_on_fit_task_begin(**self.given)

    def _end(self, task: Any, learned: Callable[[], Any]) -> None:
        def attributes() -> dict[str, Any]:
            so_far = copy.copy(self.model)._adopt(learned(), {})
            return {name: getattr(so_far, name) for name in so_far._fitted_names()}

        self.has_stopped = task.call_on_fit_task_end(
            **self.given, reconstruction_attributes=attributes
        )


def watched(fit: Fit) -> Fit:
    """For a `fit` method, which finds its watch in the model's `_watch`."""

    def fit_with_hooks(model: Any, X: Any, y: Any, *weights: Any, **others: Any) -> Any:
        check_parameters(model)
        watch = _Callbacks(model, X, y, weights[0] if weights else others.get("sample_weight"))
        watch.context.call_on_fit_task_begin(**watch.given)
        model._watch = watch
        try:
            fit(model, X, y, *weights, **others)
        finally:
            del model._watch
        watch.context.call_on_fit_task_end(**watch.given, reconstruction_attributes={})
        return model

    @functools.wraps(fit)
    def fit_either_way(model: Any, *arguments: Any, **keywords: Any) -> Any:
        is_watched = getattr(model, "_skl_callbacks", None)
        chosen = with_callbacks(fit_with_hooks) if is_watched else fit
        return chosen(model, *arguments, **keywords)

    return fit_either_way  # type: ignore[return-value]
