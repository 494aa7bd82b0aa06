"""The life of a root: install, restore, update, import, uninstall, and checking its health."""
