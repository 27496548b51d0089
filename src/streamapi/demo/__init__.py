"""This package makes synthetic data, and the folder that `streamapi demo` serves."""
