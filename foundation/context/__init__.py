"""What an agent is told on entering a folder."""
