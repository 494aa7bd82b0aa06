"""The door for a person's browser: `foundation ui`."""
