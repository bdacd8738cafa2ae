"""The dashboard: a read-only view of a pool in a browser, built on the public API alone."""
