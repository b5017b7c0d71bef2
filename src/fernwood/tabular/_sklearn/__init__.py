"""Every use of scikit-learn's private side. Check these modules when it is upgraded."""
