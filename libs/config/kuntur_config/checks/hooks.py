"""Hooks that cannot run. These are warnings: only the router's machine need have the files."""

from collections.abc import Iterator

from kuntur_classad import Diagnostic
from kuntur_config.config import Config
from kuntur_config.hooks import Kind, read_hooks, unfitness
from kuntur_config.spelling import did_you_mean


def check_hooks(config: Config) -> Iterator[Diagnostic]:
    hooks = read_hooks(config)
    for keyword, own in hooks.items():
        for hook in own.values():
            if fault := unfitness(hook.path):
                message = f"{hook.knob} names {hook.path}, but {fault}"
                hint = f"the {hook.kind.value} hook will fail for every job that has it"
                yield Diagnostic(message, config.origin(hook.knob), hint, "warning")
        old = f"{keyword}_HOOK_JOB_EXIT"
        if (path := config.text(old)) and path != (finalize := own[Kind.FINALIZE]).path:
            message = f"{old} never runs: it is the old name of {finalize.knob}, which is set too"
            yield Diagnostic(message, config.origin(old), severity="warning")
    keyword = config.text("JOB_ROUTER_HOOK_KEYWORD")
    if keyword and keyword.upper() not in hooks and not config.text(f"{keyword}_ATTRS_TO_COPY"):
        message = f"JOB_ROUTER_HOOK_KEYWORD is {keyword}, and no hook has that keyword"
        hint = did_you_mean(keyword, hooks) or f"set one, such as {keyword}_HOOK_TRANSLATE_JOB"
        yield Diagnostic(message, config.origin("JOB_ROUTER_HOOK_KEYWORD"), hint, "warning")
