"""The startd: one machine's slots, and the jobs that run in them."""
