"""Profiles, their providers and secrets, and the route from a folder to an account."""
