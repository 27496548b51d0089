"""Appends batches to a live feed. files/journal.py has the theory."""

from streamapi.sources.appender.writer import Appender, Receipt

__all__ = ["Appender", "Receipt"]
