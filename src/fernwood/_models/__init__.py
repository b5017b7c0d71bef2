"""What estimators learn. A model predicts, describes and saves itself, without scikit-learn."""
