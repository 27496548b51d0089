"""The feed semantics in plain Python: slow, obvious, and sharing no code with the product."""
