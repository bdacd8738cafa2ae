"""Submit files and transforms: text in, job ads out.

The names load on first use, because a startd needs only `arguments` and `transfers`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kuntur_jobspec.checks import check_submission
    from kuntur_jobspec.description import SubmitContext
    from kuntur_jobspec.submit import SubmitFile, command_job, read_submit
    from kuntur_jobspec.transforms import (
        Outcome,
        Transform,
        configured_transform,
        read_transform,
        transform_from_ad,
    )

_HOMES = {
    "SubmitContext": "description",
    "SubmitFile": "submit",
    "command_job": "submit",
    "read_submit": "submit",
    "check_submission": "checks",
    "Outcome": "transforms",
    "Transform": "transforms",
    "configured_transform": "transforms",
    "read_transform": "transforms",
    "transform_from_ad": "transforms",
}

__all__ = [
    "Outcome",
    "SubmitContext",
    "SubmitFile",
    "Transform",
    "check_submission",
    "command_job",
    "configured_transform",
    "read_submit",
    "read_transform",
    "transform_from_ad",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
