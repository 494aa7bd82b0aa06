"""Wording that several checks share."""

FIX = "Run `foundation doctor --fix`."
RESTORE = "Run `foundation restore`."
