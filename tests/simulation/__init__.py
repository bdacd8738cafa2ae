"""The real cores of the services on a simulated clock, bus and log, all from one seed."""
