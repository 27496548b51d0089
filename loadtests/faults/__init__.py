"""A real server under injected faults, judged by a model that shares no code with it."""
