"""The router's deputy: it runs hooks and the commands of batch systems as a job's owner."""
