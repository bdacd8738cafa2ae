"""The job router: it sends jobs to other queues and to grid sites, and follows them there."""
