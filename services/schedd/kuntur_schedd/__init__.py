"""The schedd: one durable queue of jobs, its claims and its history."""
