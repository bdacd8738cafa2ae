"""Executors run the jobs that name an image. Each is a `Probe` in the group `kuntur.executors`."""
