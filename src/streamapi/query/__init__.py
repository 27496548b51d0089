"""Queries are parsed here, and meet grants in `plan`."""
