"""Using fitted trees: predictions, decision paths, quantiles and SHAP values."""
