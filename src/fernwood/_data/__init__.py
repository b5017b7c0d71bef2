"""Turning a user's tables, targets and images into checked arrays."""
