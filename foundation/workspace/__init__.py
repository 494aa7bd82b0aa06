"""The ground that everything stands on: the root, machine state, text, processes and errors."""
