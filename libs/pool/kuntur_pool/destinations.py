"""Where a job's ad says that its outputs go."""

import errno
import os
from collections.abc import Iterator
from itertools import accumulate

from msgspec import Struct

from kuntur_classad import ClassAd
from kuntur_jobspec.transfers import output_remaps
from kuntur_pool import manifest
from kuntur_pool.parcels import FileError


class Destinations(Struct, frozen=True):
    run: bytes
    """Tells this run's staging directories from all others."""
    iwd: bytes
    named: dict[bytes, bytes]
    """The path for each name that the ad mentions."""
    other_files: bool
    """Files of any other name may be put in Iwd."""
    directories: bool


def destinations(ad: ClassAd, run: bytes) -> Destinations:
    """Raises FileError."""
    try:
        remaps = {manifest.raw(name): path for name, path in output_remaps(ad).items()}
    except ValueError as error:
        cause = f"TransferOutputRemaps is malformed: {error}"
        raise FileError(manifest.in_iwd(ad, ""), errno.EINVAL, cause) from None
    listed = manifest.listed_outputs(ad)
    iwd = manifest.in_iwd(ad, "")
    named = {name: _remapped(ad, name, path) for name, path in remaps.items()}
    for path, name in listed or ():
        if name and remaps.keys().isdisjoint(_with_parents(name)):
            named.setdefault(name, named.get(path) or os.path.join(iwd, name))
    named |= manifest.returned_streams(ad)
    other_files = listed is None or not all(source.name for source in listed)
    return Destinations(run, iwd, named, other_files, directories=bool(listed))


def _with_parents(name: bytes) -> Iterator[bytes]:
    return accumulate(name.split(b"/"), lambda parent, part: parent + b"/" + part)


def _remapped(ad: ClassAd, name: bytes, target: str) -> bytes:
    path = manifest.in_iwd(ad, target)
    if os.path.basename(path) in (b"", b".", b".."):
        return os.path.join(path, os.path.basename(name))
    return path
