"""The fitting of gradient boosting: its table, its members and its early stopping."""
