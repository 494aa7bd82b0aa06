"""Memory. Markdown is the truth; every index can be deleted. Reading needs the standard library alone."""
