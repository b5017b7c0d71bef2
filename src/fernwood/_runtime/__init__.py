"""What every kernel stands on: compilation, vectors, threads, random numbers, progress."""
