"""The one place where people's files become text."""

import codecs
from pathlib import Path

from kuntur_classad.diagnostic import Diagnostic, InputError, Place

MAX_FILE_BYTES = 256 << 20


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(Diagnostic(f"cannot read '{path}': {reason}")) from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(Diagnostic(f"'{path}' is larger than {MAX_FILE_BYTES >> 20} MiB"))
    return decode_text(data, str(path))


def decode_text(data: bytes, source: str) -> str:
    """UTF-8, or UTF-16 with its mark; lines end in a newline whatever saved them.

    Bytes that are not UTF-8 survive as surrogates, as they do in file names on Linux.
    """
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        text = data.decode("utf-8-sig", "surrogateescape")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        place = Place(source, text.count("\n", 0, text.index("\0")) + 1)
        raise InputError(
            Diagnostic("this is not a text file: it holds a NUL byte", place, "save it as UTF-8")
        )
    return text
