import sys

from .._runtime import cache
from .jobs import JOBS

cache.only_native = True
JOBS[sys.argv[1]]()
