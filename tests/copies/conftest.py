"""The back end, wired straight to a schedd's core."""

import pytest

from kuntur.plugins import Errand
from kuntur_bus.errors import RefusedError
from kuntur_classad import ClassAd
from kuntur_job_router.backends.kuntur.site import KunturSite
from kuntur_proto.handover import Attached, Fence
from kuntur_proto.jobs import JobId
from kuntur_proto.routes import ROUTES
from kuntur_proto.subjects import Role
from kuntur_proto.wire import Refusal, decode_any, encode
from tests.admission.conftest import JOB, make_schedd, schedd

__all__ = ["make_schedd", "schedd"]


class NoNewsError(Exception):
    pass


class Wire:
    def __init__(self, schedd, router):
        self.requests = []
        self._schedd = schedd
        self._router = router

    async def ask(self, request, answers):
        self.requests.append(request)
        request = decode_any(encode(request), ROUTES[Role.ROUTER, Role.SCHEDD])
        answer = self._schedd.tell(Role.ROUTER, self._router, request)
        if answer is None:
            raise NoNewsError
        if isinstance(answer, Refusal):
            raise RefusedError(answer)
        assert isinstance(answer, answers)
        return answer

    async def close(self):
        pass


class Site:
    """The back end's methods as plain calls. They need no event loop."""

    def __init__(self, schedd, *, fence=(1, 1), router="pool", words="kuntur queue", view=None):
        self.wire = Wire(schedd, router)
        source = Attached(Fence(*fence), "q1", view or schedd.core.settings.view)
        self._site = KunturSite(self.wire, source, words.split())

    def __getattr__(self, name):
        def call(*arguments):
            with pytest.raises(StopIteration) as stop:
                getattr(self._site, name)(*arguments).send(None)
            return stop.value.value

        return call


class NoFiles:
    def __init__(self, ad):
        self.ad = ad


def errand(run, *, cluster=7, owner="ann", remote_id="", source=None, **attributes):
    ad = ClassAd(JOB | attributes)
    files = NoFiles(ad if source is None else ClassAd(JOB | source))
    return Errand(run, JobId(cluster, run), owner, ad, files, remote_id=remote_id)


@pytest.fixture
def site(schedd):
    site = Site(schedd)
    assert site.recover([]) == []
    return site
