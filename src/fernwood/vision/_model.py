"""What the models of images share."""

from typing import Any

from .._parameters import check_parameter
from .._runtime.threads import thread_count
from .._settings import Settings


class NotFittedError(ValueError, AttributeError):
    """As scikit-learn's, so that `hasattr` works on what fitting sets."""


class ImageModel(Settings):
    """All that fitting learns is one object, `_learned`, which is replaced and never changed."""

    n_jobs: int | None
    _learned: Any

    @property
    def _fitted(self) -> Any:
        if "_learned" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self._learned

    def _n_threads(self) -> int:
        check_parameter(self, "n_jobs")
        return thread_count(self.n_jobs)

    def _learned_names(self) -> list[str]:
        return ["_learned"]

    def _learned_state(self) -> Any:
        return self._learned.to_state() if "_learned" in vars(self) else None
