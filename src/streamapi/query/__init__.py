"""Queries and grants, and the one place where they meet: plan.py."""
