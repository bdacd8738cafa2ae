"""The collector: the latest ad of everything, and the reader of stored events."""
