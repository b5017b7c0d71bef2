"""Growing one tree, node by node, and pruning it."""
