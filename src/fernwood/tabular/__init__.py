"""Models of tables, as scikit-learn estimators."""
