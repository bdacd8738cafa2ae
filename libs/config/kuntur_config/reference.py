"""Writes docs/knobs.md from the table of knobs: `python -m kuntur_config.reference`."""

from kuntur_config.defaults import PREDEFINED
from kuntur_config.knob import Knob, Support
from kuntur_config.knobs import TOPICS

_INTRODUCTION = """\
# Knobs

Every knob that Kuntur knows. [Configuration](configuration.md) has the language, and what becomes
of other names. `<name>` and `<N>` stand for a word and a number of your choice.
`python -m kuntur_config.reference` writes this page from `kuntur_config/knobs.py`.
"""
_HEADING = ["| Knob | Type | Default | Meaning |", "|---|---|---|---|"]


def reference_page() -> str:
    lines = [_INTRODUCTION]
    for topic, knobs in TOPICS.items():
        lines += [f"## {topic}", ""]
        for support in Support:
            if rows := [_row(knob) for knob in knobs if knob.support is support]:
                caption = [] if support is Support.ACTIVE else [f"These are {support.value}:", ""]
                lines += [*caption, *_HEADING, *rows, ""]
    lines += ["## Predefined macros", "", "| Macro | Text |", "|---|---|"]
    lines += [f"| `{name}` | `{text}` |" for name, text in PREDEFINED.items()]
    return "\n".join(lines)


def _row(knob: Knob) -> str:
    kind = [knob.kind.value, knob.unit]
    kind += [f"at least {knob.low:.15g}"] if knob.low is not None else []
    kind += [f"at most {knob.high:.15g}"] if knob.high is not None else []
    default = "detected" if knob.default is None else knob.default and f"`{knob.default}`"
    meaning = knob.meaning.replace("<", "&lt;")
    cells = (f"`{knob.name}`", ", ".join(filter(None, kind)), default, meaning)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(reference_page())
