"""The connector `mail`."""
