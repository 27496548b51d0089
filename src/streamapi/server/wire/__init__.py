"""Only this package touches cheroot's internals, for which pyproject.toml bounds its version."""
