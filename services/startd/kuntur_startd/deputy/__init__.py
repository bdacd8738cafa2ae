"""The startd's deputy, which runs one account's jobs and is the parent of all they start."""
