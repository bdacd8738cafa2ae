"""The negotiator: offers slots to the shapes of idle jobs."""
