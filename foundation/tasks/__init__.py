"""Delegation: handing work out with less authority, and getting it back."""
