import os

# An index out of range then raises an error, where users' kernels would read stray memory.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
