"""Agent hosts: what each needs in its files, connecting, and checking."""
