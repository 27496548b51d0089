"""Accounts say who a caller is, what they hold, and what they have used."""
