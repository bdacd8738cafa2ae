"""Inputs that the execute machine fetches from URLs, through plugins."""
