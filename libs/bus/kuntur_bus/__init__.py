"""The bus: requests, the fenced log, seats, feeds, events, and running a service.

Only `connection` and `streams` talk to NATS. The rest is free of I/O and runs in the simulator.
"""
