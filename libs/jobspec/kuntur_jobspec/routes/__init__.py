"""The job router's routes: reading them, choosing one for a job, and making the copy's ad."""

from kuntur_jobspec.routes.copying import Routed
from kuntur_jobspec.routes.reading import read_routes
from kuntur_jobspec.routes.route import Route
from kuntur_jobspec.routes.table import Load, RouteTable

__all__ = ["Load", "Route", "RouteTable", "Routed", "read_routes"]
