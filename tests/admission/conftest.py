"""A schedd's core without a bus, whose every state is checked against its log and snapshot."""

import itertools

import pytest

from kuntur_bus.clock import Now
from kuntur_bus.log import Recovery
from kuntur_classad import AdTable, ClassAd
from kuntur_classad.usermap import install_maps
from kuntur_config import load_config
from kuntur_config.usermaps import read_maps
from kuntur_proto.claims import Boot, Claimed, Ended, Reports, Slot
from kuntur_proto.commands import Act, Edit, ReserveCluster, Selection, Submit
from kuntur_proto.jobs import Exited, JobId, Resources, Usage
from kuntur_proto.matching import Charge, Offer, Offers
from kuntur_proto.subjects import Principal, Role
from kuntur_proto.wire import decode, encode
from kuntur_schedd.core import Core
from kuntur_schedd.outbox import EVENTS
from kuntur_schedd.queue import Queue
from kuntur_schedd.settings import Settings
from kuntur_schedd.snapshot import encode_queue, encode_records, recover

NOW = Now(1_900_000_000.0, 1.0)
JOB = {"Cmd": "/bin/true", "Iwd": "/work"}


def read_settings(folder, text):
    (folder / "config.d").mkdir(exist_ok=True)
    (folder / "config.d/site.conf").write_text(text)
    config = load_config(folder, environ={})
    install_maps(read_maps(config))
    return Settings.read(config)


class Schedd:
    def __init__(self, settings):
        self.core = Core(Queue("queue"), settings, 1, NOW)
        self.now = NOW
        self._entries = []
        self._keys = map(str, itertools.count())

    def tell(self, role, name, message):
        message = decode(encode(message), type(message))
        self.core.on_message(Principal(role, name), message, "", self.now)
        return self.commit()

    def commit(self):
        self.core.dispatch.agenda.work(lambda: self.now)
        step = self.core.take_step(self.now)
        self._entries.append(encode_records(step.records))
        image = encode_queue(self.core.queue)
        for recovery in (Recovery(2, None, self._entries), Recovery(2, image, [])):
            queue = recover("queue", recovery)
            assert encode_queue(queue) == image
            assert _state(queue) == _state(self.core.queue)
        return next((decode(encode(answer), type(answer)) for _, answer in step.replies), None)

    def submit(self, count=1, user="ann", **attributes):
        """A list is a value for each job."""
        columns = {name: v for name, v in attributes.items() if isinstance(v, list)}
        shared = {name: v for name, v in (JOB | attributes).items() if name not in columns}
        rows = list(zip(*columns.values(), strict=True)) or [()] * count
        key = next(self._keys)
        cluster = self.tell(Role.USER, user, ReserveCluster(key)).cluster
        jobs = AdTable(ClassAd(shared), tuple(columns), rows)
        return self.tell(Role.USER, user, Submit(key, cluster, jobs))

    def edit(self, *targets, user="ann", constraint=None, key=None, anyway=False, **attributes):
        selection = _selection(targets, constraint)
        edit = Edit(key or next(self._keys), selection, ClassAd(attributes), anyway)
        return self.tell(Role.USER, user, edit)

    def act(self, action, *targets, **options):
        act = Act(next(self._keys), action, _selection(targets), **options)
        return self.tell(Role.USER, "ann", act)

    def start(self, count=1):
        """Offers slots to the first shape."""
        dispatch, offer = self.core.dispatch, next(self._keys)
        offers = (
            Offer(offer, min(dispatch.shapes.by_id), "node", "slot1", count, Charge("ann", 1.0)),
        )
        boot = dispatch.demand.feed.boot
        self.tell(Role.NEGOTIATOR, "pool", Offers(boot, 1, int(offer) + 1, offers))
        slots = [
            Slot(claim=f"{offer}.{n}", name=f"slot1_{n}", resources=Resources(1, 1, 1))
            for n in range(count)
        ]
        ads = {slot.claim: ClassAd({"Name": slot.name}) for slot in slots}
        self._report(Claimed(offer=offer, slots=tuple(slots), ads=ads))

    def finish(self, cluster, proc):
        run = self.core.queue.job(JobId(cluster, proc)).run
        self._report(Ended(run.claim, run.number, Exited(), True, Usage(1, 1, 1, 1, 1)))

    def values(self, name):
        return [job.ad().get(name) for job in self.core.queue.jobs()]

    def matchable(self):
        shapes = self.core.dispatch.shapes
        return [job.proc for job in self.core.queue.jobs() if shapes.of(job)]

    def running(self):
        return [job.proc for job in self.core.queue.jobs() if job.run]

    def notices(self):
        return list(self.core.queue.outbox.pending[EVENTS])

    def _report(self, report):
        self.tell(Role.STARTD, "node", Reports(boot=Boot("h", "b"), stamp=1.0, reports=(report,)))


def _selection(targets, constraint=None):
    return Selection(
        tuple(target for target in targets if isinstance(target, int)),
        tuple(JobId(*target) for target in targets if isinstance(target, tuple)),
        tuple(target for target in targets if isinstance(target, str)),
        constraint,
    )


def _state(queue):
    return [(job.ad(), job.runnable, +job.cluster.waiting) for job in queue.jobs()]


@pytest.fixture
def make_schedd(tmp_path):
    yield lambda text="": Schedd(read_settings(tmp_path, text))
    install_maps({})


@pytest.fixture
def schedd(make_schedd):
    return make_schedd()
