"""Synthetic data, and the folder that `streamapi demo` serves."""
