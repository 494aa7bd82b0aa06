"""`restore`: sets a moved, cloned or damaged root up on this machine."""
