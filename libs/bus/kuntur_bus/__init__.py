"""The bus: requests, the fenced log, seats, feeds, events, and running a service.

The logic of each is free of I/O, and runs in the simulator.
"""
