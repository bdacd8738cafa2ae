"""The files that the schedd keeps in JetStream: spooled inputs and outputs, and checkpoints."""
