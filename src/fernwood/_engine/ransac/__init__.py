"""Random sample consensus: one loop, and the problems that it solves."""
