"""The `kuntur` command: arguments in, the client's answers out as text."""
