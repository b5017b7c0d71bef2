"""The second stage: a classifier and box regressor on fine features of the few proposals."""
