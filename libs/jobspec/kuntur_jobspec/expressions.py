"""Says where a faulty expression was written, also when macros have changed its text."""

from kuntur_classad import Diagnostic, Place


def blame(problem: Diagnostic, text: str, place: Place | None) -> Diagnostic:
    """Move an error in an expression to the line that it came from, after expansion."""
    inner = problem.place
    if place is None or inner is None:
        return Diagnostic(problem.message, place or inner, problem.hint)
    if (line := place.line_text.rstrip()).endswith(text):
        column, shown = len(line) - len(text) + inner.column, line
        message = problem.message
    else:
        column, shown = inner.column, inner.line_text or text
        message = f"{problem.message}, in what this line expands to"
    spot = Place(place.source, place.line, column, inner.length, shown)
    return Diagnostic(message, spot, problem.hint)
