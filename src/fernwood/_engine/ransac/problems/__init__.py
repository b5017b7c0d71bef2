"""What RANSAC can fit: for each model, a minimal solver, residuals and a least-squares step."""
