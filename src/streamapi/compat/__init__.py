"""These modules adapt other people's protocols to the engine."""
