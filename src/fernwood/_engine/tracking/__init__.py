"""Tracking by detection: following boxes from frame to frame by their motion."""
