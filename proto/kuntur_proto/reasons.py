"""Text for people that travels in messages and records, and so must be bounded and valid."""

from typing import Annotated

from msgspec import Meta

MAX_REASON_CHARS = 4000
Reason = Annotated[str, Meta(max_length=MAX_REASON_CHARS)]


def clip(text: str, most: int = MAX_REASON_CHARS) -> str:
    """Any text as a `Reason`: valid UTF-8 and, where it is too long, visibly shortened."""
    text = text if text.isascii() else text.encode(errors="backslashreplace").decode()
    return text if len(text) <= most else text[: most - 3] + "..."
