"""What user logs are told of notices."""

from kuntur_pool.appending import text_of
from kuntur_schedd.userlog import passages


def entries(notices, schedd="queue"):
    """Each event with the path of its log."""
    return [
        (path, text_of([passage._replace(proc=proc, jobs=1, events=[event])]).decode())
        for path, own in passages(notices, schedd).items()
        for passage in own
        for proc in range(passage.proc, passage.proc + passage.jobs)
        for event in passage.events
    ]
