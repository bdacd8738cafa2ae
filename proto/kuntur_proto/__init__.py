"""Every subject, message and event of a pool. `routes` says who may send what to whom."""
