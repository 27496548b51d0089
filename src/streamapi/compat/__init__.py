"""Other people's protocols, as adapters to the engine."""
