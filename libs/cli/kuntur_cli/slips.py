"""Why a constraint may have selected nothing: a misspelt attribute is merely `undefined`."""

from kuntur_classad import Diagnostic
from kuntur_cli.output import report


def report_slips(constraint: str | None) -> None:
    if constraint is None:
        return
    from kuntur_classad import parse_expr  # most commands never load these
    from kuntur_config.attributes import JOB_ATTRIBUTES, MACHINE_ATTRIBUTES
    from kuntur_config.spelling import did_you_mean

    found = parse_expr(constraint).references()
    for name in sorted(found.my | found.unscoped):
        if hint := did_you_mean(name, (*JOB_ATTRIBUTES, *MACHINE_ATTRIBUTES)):
            message = f"the constraint reads '{name}', which is no standard attribute"
            report(Diagnostic(message, hint=hint, severity="note"))
