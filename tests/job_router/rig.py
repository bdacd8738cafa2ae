"""The router's core between a real schedd's core and a model of a site, on one clock."""

from dataclasses import dataclass

from kuntur.plugins import Sighting, State
from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_config import load_config
from kuntur_job_router.core import Core
from kuntur_job_router.core.desk import Policy
from kuntur_job_router.core.instructions import (
    Cancel,
    Edit,
    Fault,
    Fetch,
    Fetched,
    Forget,
    Open,
    RunHook,
    SiteFailure,
    Submit,
)
from kuntur_job_router.core.memory import Memory
from kuntur_job_router.settings import Settings
from kuntur_jobspec.routes import read_routes
from kuntur_proto.commands import Act, Selection
from kuntur_proto.handover import Changes, Watch
from kuntur_proto.jobs import Evicted, Exited, JobId
from kuntur_proto.subjects import Role
from kuntur_proto.wire import decode, encode
from kuntur_schedd.snapshot import encode_records
from tests.handover.conftest import RouterBench

LIVE = (State.IDLE, State.RUNNING, State.SUSPENDED, State.HELD)


def route(name, *lines):
    body = "\n".join(("UNIVERSE VANILLA", *lines))
    names = f"JOB_ROUTER_ROUTE_NAMES = $(JOB_ROUTER_ROUTE_NAMES) {name}"
    return f"JOB_ROUTER_ROUTE_{name} @=end\n{body}\n@end\n{names}\n"


@dataclass
class Copy:
    run: int
    job: JobId
    ad: ClassAd
    state: State = State.IDLE
    outcome: object = None
    starts: int = 0

    def sighting(self):
        remote_id = f"{self.run}.0"
        return Sighting(self.run, self.state, remote_id, self.outcome, self.starts, ad=self.ad)


class Site:
    """Keeps the promises of a back end, and no more."""

    def __init__(self):
        self.copies = {}
        self.made = []
        self.barred = set()
        self.changed = {}
        self.failure = None
        self.refusal = None
        self.openings = 0

    def live(self):
        return [copy for copy in self.copies.values() if copy.state in LIVE]

    def set(self, copy, state, outcome=None):
        copy.starts += state is State.RUNNING
        copy.state, copy.outcome, self.changed[copy.run] = state, outcome, copy

    def recover(self, parcels):
        lost = [parcel.run for parcel in parcels if parcel.run not in self.copies]
        self.barred.update(lost)
        self.changed.clear()
        gone = [Sighting(run, State.GONE, outcome=Evicted("it never arrived")) for run in lost]
        return gone + [copy.sighting() for copy in self.copies.values()]

    def submit(self, parcel):
        if self.refusal or parcel.run in self.barred:
            return Sighting(parcel.run, State.GONE, outcome=self.refusal)
        assert parcel.run not in self.copies
        assert parcel.job not in [copy.job for copy in self.live()], "a job has two live copies"
        self.made.append(copy := Copy(parcel.run, parcel.job, parcel.ad))
        self.copies[parcel.run] = copy
        return copy.sighting()

    def cancel(self, run):
        if (copy := self.copies.get(run)) and copy.state in LIVE:
            self.set(copy, State.GONE, Evicted("it was cancelled"))

    def forget(self, run):
        self.barred.add(run)
        self.changed.pop(run, None)
        assert self.copies.pop(run, None) not in self.live()

    def watch(self):
        changed, self.changed = self.changed, {}
        return [copy.sighting() for copy in changed.values()]


class Hooks:
    def __init__(self):
        self.answers = {}
        """For each kind of hook that there is, a function of the call."""
        self.copied = ()
        self.calls = []

    def keyword(self, source):
        return "K"

    def has(self, keyword, kind):
        return kind in self.answers

    def attrs_to_copy(self, keyword):
        return self.copied


class Schedd(RouterBench):
    def commit(self):
        """Without replaying the log after each step, which the schedd's own tests do."""
        self.core.dispatch.agenda.work(lambda: self.now)
        step = self.core.take_step(self.now)
        if step.records:
            self._entries.append(encode_records(step.records))
        return next((decode(encode(answer), type(answer)) for _, answer in step.replies), None)


class Rig:
    def __init__(self, folder, config_text):
        self.schedd = Schedd(folder, "SCHEDD_ROUTER_TIMEOUT = 100000")
        self.sites = {}
        self.hooks = Hooks()
        self.folder = folder / "router"
        (self.folder / "config.d").mkdir(parents=True)
        self.policy = self.read(config_text)
        self.restart()

    def read(self, config_text):
        (self.folder / "config.d/routes.conf").write_text(config_text)
        config = load_config(self.folder, environ={})
        settings = Settings.read(config)
        destination, release = settings.destination("queue"), settings.release_on_hold
        return Policy(read_routes(config), self.hooks, destination, release, settings.polling_s)

    @property
    def now(self):
        return self.schedd.now

    @property
    def site(self):
        return self.site_at(("kuntur",))

    def site_at(self, words):
        return self.sites.setdefault(words, Site())

    def restart(self):
        self.schedd.attach(self.policy.table.wants, self.policy.table.reserves)
        self.core = Core(self.policy, Memory(), self.now, self.schedd.attached.visited)
        self.pending = []
        self.watched = set()

    def reload(self, config_text):
        self.policy = self.read(config_text)
        self.core.configure(self.policy, self.now)
        self.settle()

    def queue(self, lines="", count=1):
        self.schedd.queue(lines, count)
        self.settle()

    def act(self, action, proc=0, **options):
        key = next(self.schedd._keys)
        request = Act(key, action, Selection(jobs=(JobId(1, proc),)), **options)
        self.schedd.tell(Role.USER, "ann", request)

    def copy(self, proc=0):
        return [copy for copy in self.site.made if copy.job.proc == proc][-1]

    def set(self, proc, state, outcome=None):
        self.site.set(self.copy(proc), state, outcome)
        self.settle()

    def finish(self, proc=0, code=0):
        self.set(proc, State.DONE, Exited(code))

    def routed(self):
        return {copy.job.proc: copy.ad["RouteName"] for copy in self.site.live()}

    def pass_time(self, seconds):
        self.schedd.now = Now(self.now.wall + seconds, self.now.mono + seconds)

    def wait(self, seconds):
        """Stops at each of the core's alarms on the way."""
        end = self.now.mono + seconds
        while self.now.mono < end:
            self.pass_time(min(self.core.due_at or end, end) - self.now.mono)
            self.settle()

    def settle(self):
        for _ in range(1000):
            steps = (self.watch_schedd, self.work, self.steer, self.carry_out, self.watch_sites)
            if not sum(bool(step()) for step in steps):
                return
        raise AssertionError("the router spins")

    def watch_schedd(self):
        schedd = self.schedd
        changes = schedd.tell(Role.ROUTER, "pool", Watch(schedd.attached.fence, schedd.seen, 0))
        assert isinstance(changes, Changes)
        schedd.seen = changes.number
        self.core.on_changes(changes, self.now)
        return changes.jobs or changes.gone

    def work(self):
        instructions = self.core.work(self.now)
        self.pending += instructions
        return instructions or self.core.due_at == self.now.mono

    def steer(self):
        if moves := self.core.take_moves():
            self.schedd.steer(*moves)
        return moves

    def watch_sites(self):
        news = [(words, self.sites[words].watch()) for words in sorted(self.watched)]
        for words, sightings in news:
            self.core.on_sightings(words, sightings, self.now)
        return any(sightings for _, sightings in news)

    def fail(self, words, failure):
        self.pending = [i for i in self.pending if getattr(i, "site", None) != words]
        self.watched.discard(words)
        self.core.on_site_failed(words, failure, self.now)

    def cut_off(self, words=("kuntur",)):
        self.site_at(words).failure = SiteFailure(Fault.UNREACHABLE, "it does not answer")
        self.fail(words, self.sites[words].failure)
        self.settle()

    def carry_out(self):
        if not self.pending:
            return False
        instruction, core, now = self.pending.pop(0), self.core, self.now
        if isinstance(instruction, RunHook):
            self.hooks.calls.append(instruction)
            core.on_hook(instruction, self.hooks.answers[instruction.hook](instruction), now)
            return True
        site = self.site_at(words := instruction.site)
        site.openings += isinstance(instruction, Open)
        if site.failure:
            self.fail(words, site.failure)
            return True
        match instruction:
            case Open(parcels=parcels):
                core.on_recovered(words, site.recover(parcels), now)
                self.watched.add(words)
            case Submit(parcels=parcels):
                core.on_submitted(words, [site.submit(parcel) for parcel in parcels], now)
            case Cancel(runs=runs):
                for run in runs:
                    site.cancel(run)
            case Forget(runs=runs):
                for run in runs:
                    assert run not in self.schedd.core.queue.runs, "forgotten before the commit"
                    site.forget(run)
            case Edit(changes=changes):
                refusals = dict.fromkeys(changes, site.refusal.reason) if site.refusal else {}
                core.on_edited(instruction, refusals, now)
                for run in changes.keys() & site.copies.keys() - refusals.keys():
                    copy = site.changed[run] = site.copies[run]
                    copy.ad = ClassAd(changes[run], copy.ad).copy()
            case Fetch(parcel=parcel):
                core.on_fetched(parcel.run, Fetched(), now)
        return True
