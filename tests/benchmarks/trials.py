"""The measurements. A trial starts one system afresh, and takes the rows that can share it."""

import functools
import re
import shutil
import statistics
import subprocess
import time

from tests.benchmarks import checks, inputs
from tests.benchmarks.systems.pool import Setup
from tests.benchmarks.watching import (
    Tail,
    age_s,
    cpu_s,
    each,
    family,
    frozen,
    is_asleep,
    kill,
    memory,
    settle,
    until,
)


def _median_ms(seconds):
    return 1000 * statistics.median(seconds)


def running_jobs(run):
    pool = run.start(Setup())
    pool.run_true(8)  # Whatever a system starts on first use is there from now on.

    def latency_s(number):
        pool.rest()
        began = pool.run_date(output := pool.work / f"date{number}.out")
        took_s = float(output.read_text()) - began
        checks.require(took_s > 0, "the job has started before it was submitted")
        return took_s

    def throughput():
        pool.rest()
        return (count := run.size(600, least=8)) / pool.run_true(count)

    run.take("latency", lambda: _median_ms(map(latency_s, range(run.repeats(7)))))
    run.take("throughput", throughput)


def sleeping_jobs(run):
    count = run.size(200, least=2)
    pool = run.start(Setup(cpus=count))
    settle(pool.root, 3)  # With so many slots, HTCondor's short timers may never let it rest.
    idle = memory(family(pool.root))
    log = pool.work / "sleep.log"
    starts = Tail(log, "Job executing")

    def sleepers():
        found = each(family(pool.root), lambda p: p if p.cmdline()[1:] == ["3600"] else None)
        return set(found) - {None}

    def memory_with(total):
        more = total - starts.count()
        pool.submit(inputs.jobs(more, "/bin/sleep", arguments=3600, request_disk="1MB", log=log))
        until(lambda: starts.count() == total == len(sleepers()), "the jobs to start", 0.5)
        settle(pool.root, 3)
        return memory(set(family(pool.root)) - sleepers())

    with_one, with_all = memory_with(1), memory_with(count)
    run.take("running-memory", lambda: (with_all - idle) / count / 1000)
    run.take("further-memory", lambda: (with_all - with_one) / (count - 1) / 1000)


def large_queue(run):
    count = run.size(100_000)
    pool = run.start(Setup(tuned=False))
    log, kept = pool.work / "held.log", pool.home.with_name("as-submitted")
    settle(pool.root)
    schedd, everyone = pool.service("schedd"), family(pool.root)
    empty = memory(family(schedd))
    submit_s, said = pool.run(*pool.SUBMIT, pool.write("held.sub", inputs.held_jobs(count, log)))
    # The disk as kill -9 would leave it now. The other rows need the pool alive.
    with frozen(everyone):
        subprocess.run(["cp", "-a", pool.home, kept], check=True)
    cluster = re.search(r"to cluster (\d+)\.", said)[1]
    events = Tail(log, "Job submitted")
    until(lambda: events.count() >= count, "the user log", 0.1)
    checks.logged(log.read_text(), checks.SUBMITTED, count)
    settle(pool.root)

    def listing():
        took_s, text = pool.run(*pool.LIST)
        checks.listed(text, cluster, count)
        return took_s

    def await_all_jobs():
        found = until(pool.count_jobs, "the schedd's answer", 0.01)
        checks.require(found == count, f"{found} of {count} jobs have survived kill -9")

    def restart():
        settle(pool.root)
        kill([schedd])
        successor = until(
            lambda: (new := pool.service("schedd")) != schedd and new, "a schedd", 0.02
        )
        await_all_jobs()
        return age_s(successor)

    def submission():
        kill(family(pool.root))
        shutil.rmtree(pool.home)
        kept.rename(pool.home)
        pool.start()
        await_all_jobs()
        return submit_s

    run.take("queued-memory", lambda: (memory(family(schedd)) - empty) / count / 1000)
    run.take("list", listing)
    run.take("restart", restart)
    run.take("submit", submission)


def many_slots(run):
    slots = inputs.slots(run.size(10_000, least=20))
    pool = run.start(Setup(simulated=True))
    pool.query("false")
    settle(pool.root)
    collector = pool.service("collector")
    empty, last = memory([collector]), f'Name == "{list(slots)[-1]}"'
    began = pool.advertise(slots)
    # A collector that is still at work is not held up with questions.
    until(lambda: is_asleep(collector) and pool.query(last)[1], "the last ad", 0.01)
    ingest_s = time.time() - began
    settle(pool.root)
    full = memory([collector])
    checks.same("listed slots", pool.query("Rack >= 0")[1], list(slots))

    def query_s(number):
        """Each is new to the collector, and finds about one slot in sixty."""
        site, racks = inputs.SITES[number % len(inputs.SITES)], 14 + number
        took_s, names = pool.query(f'Site == "{site}" && Rack < {racks}')
        wanted = (name for name, ad in slots.items() if ad["Site"] == site and ad["Rack"] < racks)
        checks.same("slots found", names, wanted)
        return took_s

    def match():
        count = run.size(200, least=2)
        took_s, placed = pool.match(pool.write("shapes.sub", inputs.shapes(count)), count)
        checks.matched(placed, pool.job_ads(), slots)
        return took_s

    run.take("ingest", lambda: ingest_s)
    run.take("ad-memory", lambda: (full - empty) / len(slots) / 1000)
    run.take("query", lambda: _median_ms(map(query_s, range(run.repeats(7)))))
    run.take("match", match)


def routing(run):
    pool = _start_router(run)

    def latency():
        """The submissions are spread evenly over HTCondor's polling period."""
        seconds, repeats = [], run.repeats(5)
        for number in range(repeats):
            time.sleep((number + 0.5) / repeats)
            submitted_at, _, copied_at = pool.route(inputs.jobs(1), 1)
            seconds.append(copied_at - submitted_at)
        checks.routed(pool.job_ads(), 1 + repeats, "Place")
        return _median_ms(seconds)

    run.take("route-latency", latency)
    run.take("route", lambda: _route_many(run, pool, "Place"))


def routing_by_hook(run):
    hook = run.folder / "translate"
    hook.write_text(inputs.HOOK)
    hook.chmod(0o755)
    pool = _start_router(run, f"JOB_ROUTER_HOOK_KEYWORD = SITE\nSITE_HOOK_TRANSLATE_JOB = {hook}\n")
    run.take("route-hook", lambda: _route_many(run, pool, "Translated"))


def _start_router(run, config=""):
    pool = run.start(Setup(config=inputs.ROUTE + config, tuned=False))
    pool.route(inputs.jobs(1), 1)
    return pool


def _route_many(run, pool, mark):
    count, earlier = run.size(500, least=10), len(pool.job_ads()) // 2
    _, began, ended = pool.route(inputs.jobs(count), count)
    checks.routed(pool.job_ads(), earlier + count, mark)
    return count / (ended - began)


def idle_pool(run):
    pool = run.start(Setup(tuned=False))
    until(lambda: pool.query("true")[1], "the pool's slot", 0.1)
    settle(pool.root)

    def idle_cpu():
        time.sleep(run.size(3))  # The last echoes of the start.
        began, before_s = time.monotonic(), cpu_s(everyone := family(pool.root))
        time.sleep(run.size(5))
        return 100 * (cpu_s(everyone) - before_s) / (time.monotonic() - began)

    def startup_ms(*argv):
        pool.run(*argv)
        return _median_ms(pool.run(*argv)[0] for _ in range(run.repeats(5)))

    run.take("idle-cpu", idle_cpu)
    run.take("idle-memory", lambda: memory(family(pool.root)) / 10**6)
    for row in ("q", "condor_q"):
        run.take(row, lambda row=row: startup_ms(*pool.startup(row)))
    for who, argv in pool.YARDSTICKS:
        once = functools.cache(functools.partial(startup_ms, *argv))
        for row in ("q", "condor_q"):
            run.take(row, once, who)


TRIALS = {
    running_jobs: ("throughput", "latency"),
    sleeping_jobs: ("running-memory", "further-memory"),
    large_queue: ("submit", "queued-memory", "list", "restart"),
    many_slots: ("ingest", "ad-memory", "query", "match"),
    routing: ("route-latency", "route"),
    routing_by_hook: ("route-hook",),
    idle_pool: ("q", "condor_q", "idle-memory", "idle-cpu"),
}
