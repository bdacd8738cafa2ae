from kuntur_classad import ClassAd


def job(**attributes):
    plain = {"ClusterId": 5, "ProcId": 2, "Owner": "alice", "JobUniverse": 5, "RequestCpus": 1}
    return ClassAd(plain | attributes)


def routes(**bodies):
    """The first route's first line is line 2."""
    knobs = (f"JOB_ROUTER_ROUTE_{name} @=end\n{body}\n@end\n" for name, body in bodies.items())
    return f"{''.join(knobs)}JOB_ROUTER_ROUTE_NAMES = {' '.join(bodies)}\n"
