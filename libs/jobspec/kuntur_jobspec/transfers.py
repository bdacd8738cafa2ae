"""The lists of files that a job's ad asks to have moved."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from kuntur_classad import ClassAd

if TYPE_CHECKING:
    from kuntur_classad.plugins import Plugin

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://.")
_REMAP = re.compile(r"(?:\\.|[^;])+", re.DOTALL)
_REMAP_SIDES = re.compile(r"((?:\\.|[^=])*+)=(.*)", re.DOTALL)
_ESCAPED = re.compile(r"\\([;=\\])")


def input_files(ad: ClassAd) -> list[str]:
    """Paths relative to Iwd, absolute paths and URLs. `dir/` means what is in the directory."""
    return split_files(ad.string("TransferInput"))


def output_files(ad: ClassAd) -> list[str] | None:
    """None if the job names none: then every new or changed file in its directory comes back."""
    files = ad.evaluate("TransferOutput")
    return split_files(files) if isinstance(files, str) else None


def output_remaps(ad: ClassAd) -> dict[str, str]:
    """Where outputs go instead of Iwd, by name. Raises ValueError for a malformed list."""
    return split_remaps(ad.string("TransferOutputRemaps"))


def preserved_name(name: str) -> str | None:
    """What preserve_relative_paths makes of a listed name. None if it has no place to keep."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    return None if name.startswith("/") or ".." in parts else "/".join(parts) or None


def split_files(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip(" \t\r\n"))]


def split_remaps(text: str) -> dict[str, str]:
    """Read `name = path; name = path`, in which a backslash protects `;` and `=`."""
    remaps: dict[str, str] = {}
    for entry in filter(str.strip, _REMAP.findall(text)):
        sides = _REMAP_SIDES.fullmatch(entry)
        if not sides or not all(side.strip() for side in sides.groups()):
            raise ValueError(f"{entry.strip()!r} is not of the form 'name = new name'")
        name, path = (_ESCAPED.sub(r"\1", side.strip()) for side in sides.groups())
        remaps.setdefault(name, path)
    return remaps


def url_scheme(name: str) -> str | None:
    """The transfer method of a URL, or None for a path. `handle+https://` is moved by https."""
    url = _URL.match(name)
    return url[1].rpartition("+")[2] if url else None


def url_plugins() -> "Mapping[str, Plugin]":
    """Those installed here, by scheme."""
    from kuntur_classad.plugins import Group, by_name

    return by_name(Group.URL_TRANSFERS)
