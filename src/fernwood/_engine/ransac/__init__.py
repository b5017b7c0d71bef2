"""Random sample consensus: one LO-RANSAC loop, and the problems that it solves."""
