"""How much work a user's expressions may cause when the site's rules read them."""

from collections.abc import Iterator
from contextlib import contextmanager

from kuntur_classad.limits import OutOfTurn, Turn
from kuntur_schedd.admission.wording import refusal

STEPS = 3_000_000
STEPS_PER_JOB = 10_000


@contextmanager
def allowance(jobs: int) -> Iterator[None]:
    """Each evaluation has a limit of its own, but a rule may need one for each job."""
    try:
        with Turn(STEPS + STEPS_PER_JOB * jobs, strict=True):
            yield
    except OutOfTurn:
        raise refusal(
            f"the site's transforms and requirements take more than the limit of {STEPS:,} steps, "
            f"and {STEPS_PER_JOB:,} for each job, to evaluate these jobs' expressions",
            "give their requests and other attributes plain values",
        ) from None
