"""The systems that are compared. Each is driven through its own commands and its own Python API."""
