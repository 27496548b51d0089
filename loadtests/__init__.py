"""Benchmarks and load tests, run from the checkout as `python -m loadtests.<name>`."""
