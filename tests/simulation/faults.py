"""What may befall a pool, besides the weather. Each fault is a function of the pool."""

from kuntur_proto.commands import Action, Selection
from kuntur_proto.copies import CancelCopies, ForgetCopies, PlaceCopies
from kuntur_proto.handover import Steer
from kuntur_proto.machines import Speed
from kuntur_proto.subjects import Role
from tests.simulation.collector import Collector
from tests.simulation.ledger import HOME
from tests.simulation.router import Router
from tests.simulation.storage import MOMENTS, WRITES


def menu(pool):
    """A fault that is listed twice comes twice as often."""
    faults = [crash_schedd, rival_schedd, crash_negotiator, upset_negotiators, crash_collector]
    faults += [crash_router, rival_router, pause, cut, isolate, stop_bus, jump_clock, jump_clock]
    faults += [set_trap] * 3 + [ambush_router]
    if not pool.gentle:
        faults += [crash_startd, isolate_machine, isolate_machine, split_brain, meddle_with_copy]
    return faults + [drain] * 3 * pool.policed


def crash_schedd(pool):
    _crash(pool, pool.schedds(_any(pool, pool.ledger.auditors))[-1:])


def crash_negotiator(pool):
    _crash(pool, pool.negotiators.living)


def crash_collector(pool):
    _crash(pool, pool.all(Collector))


def crash_router(pool):
    _crash(pool, pool.all(Router))


def ambush_router(pool, kinds=(Steer, PlaceCopies, CancelCopies, ForgetCopies)):
    """It dies between two of its steps, which are milliseconds apart."""
    for router in pool.all(Router):
        router.dies_at.add(_any(pool, kinds))


def crash_startd(pool):
    _crash(pool, [host.startd for host in pool.hosts if host.startd.alive])


def set_trap(pool):
    """Purges are rare among writes, so chance alone would seldom crash at one."""
    role = _any(pool, [Role.SCHEDD, Role.SCHEDD, Role.NEGOTIATOR])
    pool.world.traps.append((role, _any(pool, WRITES), _any(pool, MOMENTS)))


def rival_schedd(pool):
    pool.world.tally["rival schedds"] += 1
    pool.start_schedd(_any(pool, pool.ledger.auditors))


def rival_router(pool):
    pool.world.tally["rival routers"] += 1
    pool.start_router()


def upset_negotiators(pool):
    pool.world.tally["negotiators usurped, frozen, added or ended"] += 1
    pool.negotiators.upset()


def pause(pool):
    pool.world.tally["pauses"] += 1
    _any(pool, pool.world.processes).pause(pool.world.random.uniform(0, 20))


def cut(pool):
    _sever(pool, [pool.world.random.sample(pool.world.processes, 2)])


def isolate(pool):
    processes = pool.world.processes
    _sever(pool, _both_ways(_any(pool, processes), processes))


def isolate_machine(pool):
    """For longer than most leases."""
    if startd := _busy_startd(pool):
        _sever(pool, _both_ways(startd, pool.world.processes), least_s=10)


def split_brain(pool):
    """One machine goes on hearing only the old schedd, which hears nobody else."""
    if not (startd := _busy_startd(pool)):
        return
    old = pool.schedds(HOME)
    others = [process for process in pool.world.processes if process is not startd]
    pairs = [pair for schedd in old for pair in _both_ways(schedd, others)]
    pool.world.tally["rival schedds"] += 1
    _sever(pool, pairs + _both_ways(pool.start_schedd(HOME), [startd]), least_s=10)


def stop_bus(pool):
    world, duration_s = pool.world, pool.world.random.uniform(0.5, 10)
    if world.bus_is_away:
        return
    world.tell(f"the bus is away for {duration_s:.1f} s")
    world.tally["outages of the bus"] += 1
    world.bus_away_until = world.time + duration_s
    for process in world.processes:
        delay_s = duration_s + world.random.random()
        process.after(delay_s, lambda p=process: p.addresses and p.on_reconnect())


def jump_clock(pool):
    services = [process for process in pool.world.processes if process not in pool.users]
    process = _any(pool, (services or pool.users) + pool.schedds(HOME) * 2)
    jump_s = _any(pool, [-1, 1]) * _any(pool, [5, 300, 100_000]) * pool.world.random.random()
    process.tell(f"has its wall clock jump by {jump_s:.0f} s")
    pool.world.tally[f"wall clocks set {'back' if jump_s < 0 else 'forward'}"] += 1
    process.clock.error_s += jump_s


def drain(pool):
    startd, speed = _any(pool, pool.hosts).startd, _any(pool, Speed)
    if startd.addresses:
        pool.world.tally["drains"] += 1
        startd.after(0, lambda: startd.core.drain("", None, startd.clock.now(), speed))
        startd.after(5, lambda: startd.core.cancel_drain(startd.clock.now()))


def meddle_with_copy(pool):
    """Its owner holds or removes it behind the router's back."""
    copies = [
        (name, job)
        for name, auditor in pool.ledger.auditors.items()
        for job in auditor.queue.jobs()
        if job.id in auditor.copies
    ]
    if copies:
        name, job = _any(pool, copies)
        pool.world.tally["copies held or removed"] += 1
        pool.ledger.sabotaged.add(pool.ledger.auditors[name].copies[job.id])
        (user,) = (user for user in pool.users if user.principal.name == job.cluster.owner)
        action = _any(pool, [Action.HOLD, Action.REMOVE])
        user.run_errand(user.act(action, Selection(jobs=(job.id,)), name))


def _any(pool, choices):
    return pool.world.random.choice(list(choices))


def _busy_startd(pool):
    """None during another partition, which would leave its jobs nowhere else to go."""
    busy = [host.startd for host in pool.hosts if host.children]
    return _any(pool, busy) if busy and not pool.world.cuts else None


def _crash(pool, processes):
    if processes:
        process = _any(pool, processes)
        pool.world.tally[f"{process.principal.role} crashes"] += 1
        process.crash()


def _sever(pool, pairs, least_s=1):
    world, cuts = pool.world, sorted((a.id, b.id) for a, b in pairs)
    duration_s = world.random.uniform(least_s, 30)
    world.tell(f"for {duration_s:.1f} s nothing passes {' '.join(map('>'.join, cuts))}")
    world.tally["partitions"] += 1
    world.cuts.update(cuts)
    world.after(duration_s, lambda: world.cuts.difference_update(cuts))


def _both_ways(one, others):
    return [pair for other in others for pair in ((one, other), (other, one))]
