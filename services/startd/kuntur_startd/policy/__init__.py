"""Machine policy: the admin's rules, the states that they move a slot through, and draining."""
