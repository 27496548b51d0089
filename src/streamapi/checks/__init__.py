"""Finds what is wrong with data, for `streamapi check` and for publishing."""
