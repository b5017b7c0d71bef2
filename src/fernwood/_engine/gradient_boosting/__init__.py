"""Histogram gradient boosting (Friedman, 2001; Ke et al., 2017), on integer sums of gradients."""
