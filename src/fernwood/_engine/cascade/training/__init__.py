"""Training a cascade, a stage at a time: draw positives, mine negatives, bin features, boost."""
