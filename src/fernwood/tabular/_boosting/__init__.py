"""The parts of the boosting estimators: their base, a classifier's fit, and their members."""
