"""Whether new jobs, or edits of queued ones, may enter the queue: all of them, or none."""
