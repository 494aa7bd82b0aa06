"""The door that hosts call on every action. It loads as little as it can."""
