"""Features of signals: quantiles over intervals, and pooled random convolutions."""
