"""The ad of a site that is made from a survey of it, and the survey of a Kuntur pool."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import astuple

from kuntur.errors import KunturError
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Diagnostic, Expr, InputError
from kuntur_classad.plugins import FAULTS, Group, PluginError, by_name
from kuntur_config import Config
from kuntur_jobspec.grid import Survey, resource_fault
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.tickets import peer_file
from kuntur_proto import sites

_PATIENCE_S = 5.0
_SHORT_LINE = f"{sites.MATCHES} + {sites.WAITING_JOBS} < {sites.FREE_CPUS} + 10"
"""The site is filled, and then at most ten jobs wait there."""


def survey(words: Sequence[str], config: Config) -> Survey:
    """Blocks. Raises ConnectionError if the site cannot be asked now."""
    if fault := resource_fault(" ".join(words)):
        raise InputError(fault)
    if plugin := by_name(Group.GRID_SURVEYS).get(words[0].lower()):
        try:
            return Survey(*map(int, plugin.load()(words, config)))
        except (ConnectionError, InputError):
            raise
        except FAULTS as error:
            trouble = str(error) if isinstance(error, PluginError) else plugin.failure(error)
            raise InputError(Diagnostic(trouble, hint="repair or uninstall it")) from error
    message = f"the back end of the grid type '{words[0]}' cannot tell a site's size"
    raise InputError(Diagnostic(message, hint="write its ad yourself, for 'kuntur advertise'"))


def site_ad(name: str, resource: str, found: Survey) -> ClassAd:
    return ClassAd(
        {
            "MyType": "Machine",
            "TargetType": "Job",
            "Name": name,
            "GridResource": resource,
            "Requirements": Expr(_SHORT_LINE),
            "Rank": 0.0,
            sites.MANY_MATCHES: True,
            sites.MATCHES: 0,
            "GlueCEStateStatus": "Production",
            sites.TOTAL_CPUS: found.total_cpus,
            sites.FREE_CPUS: found.free_cpus,
            sites.RUNNING_JOBS: found.running_jobs,
            sites.WAITING_JOBS: found.waiting_jobs,
        }
    )


def survey_kuntur(words: Sequence[str], config: Config) -> Survey:
    """The CPUs of a pool, and the jobs of one of its schedds."""
    schedd = words[1] if len(words) > 1 else config.text("SCHEDD_NAME")
    ticket = peer_file(PoolDirectory.locate().path, words[2]) if len(words) > 2 else None
    try:
        return asyncio.run(_survey_kuntur(schedd, ticket))
    except KunturError as error:
        raise ConnectionError(error.diagnostic.message) from None


async def _survey_kuntur(schedd: str, ticket: Path | None) -> Survey:
    async with ToolClient(ticket=ticket, schedd=schedd, patience_s=_PATIENCE_S) as client:
        return Survey(*astuple(await client.survey()))
