"""Real faults in a pool of real processes."""
