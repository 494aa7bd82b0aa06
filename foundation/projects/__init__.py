"""Projects: their files in GLOBAL, their folders, and which one a folder belongs to."""
