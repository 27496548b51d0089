"""Takes blocks through plans, in order, for any transport."""
