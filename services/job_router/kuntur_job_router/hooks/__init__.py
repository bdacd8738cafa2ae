"""The admin's programs that translate, update, finalize and clean up after routed jobs."""

from kuntur_config.hooks import Kind
from kuntur_job_router.hooks.calling import HookError, Hooks

__all__ = ["HookError", "Hooks", "Kind"]
