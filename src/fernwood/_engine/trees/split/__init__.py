"""Finding the best split of one node: feature sources, targets and threshold searches."""
