"""The small turns of phrase that explanations share."""

import time


def moment(timestamp: float) -> str:
    if not 0 < timestamp < 1e11:
        return "at an unknown time"
    return time.strftime("on %Y-%m-%d at %H:%M:%S", time.localtime(timestamp))


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
