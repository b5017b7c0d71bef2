"""Boosting: one loop, the rules that it follows, and the weak learners that it calls."""
