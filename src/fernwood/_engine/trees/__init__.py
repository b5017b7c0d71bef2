"""Growing, pruning and walking decision trees."""
