"""Job policy: the rules of a job and of its site, and when they are tested."""
