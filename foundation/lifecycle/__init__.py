"""The life of a root: installing it and checking its health."""
