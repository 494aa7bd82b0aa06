"""The layer between a person and their AI agents. This package is internal; the command is the interface."""

__version__ = "0.1.0"
