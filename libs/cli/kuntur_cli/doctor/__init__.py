"""The checks of `kuntur doctor`: of this machine, of the services, and of the queues."""
