"""What the models of images share."""

from typing import Any

from .._estimator import Estimator
from .._parameters import check_parameter
from .._runtime.threads import thread_count
from .._settings import Settings


class ImageModel(Estimator[Any], Settings):
    n_jobs: int | None

    def _n_threads(self) -> int:
        check_parameter(self, "n_jobs")
        return thread_count(self.n_jobs)
