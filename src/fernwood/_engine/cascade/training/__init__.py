"""Training a cascade, a stage at a time: draw examples, mine negatives, code, and boost."""
