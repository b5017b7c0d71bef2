"""Telling people about a model."""
