"""All that a pool keeps in JetStream: reading it while it moves, and writing it back."""
