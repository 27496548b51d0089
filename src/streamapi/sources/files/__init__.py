"""Finds, orders and opens files of any kind, and cuts them into blocks."""
