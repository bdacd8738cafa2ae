"""What travels with a copy whose schedd does not see the source's files."""

import errno
import os
from collections.abc import Callable
from typing import NamedTuple

from kuntur.plugins import Errand, FilesError
from kuntur_classad import ClassAd
from kuntur_pool import manifest
from kuntur_pool.destinations import destinations
from kuntur_pool.parcels import FileError, Source
from kuntur_proto.files import Piece
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.reasons import clip


class Luggage(NamedTuple):
    ad: ClassAd
    """The copy's, as it is spooled."""
    inputs: dict[Source, int]
    """Each with its index among the source's."""


def pack(errand: Errand) -> Luggage:
    """Raises FilesError for a copy that needs more than the source's files can give."""
    source = errand.files.ad
    if errand.ad.string("ShouldTransferFiles").upper() == "NO":
        raise _unfit(
            "the job has should_transfer_files = NO, but the schedd that it is sent to does not "
            "see its files; let the job transfer them, or send it elsewhere"
        )
    # In a spool, Iwd only tells inputs apart. It must do so as it does at the source.
    ad = ClassAd({"Iwd": source.string("Iwd"), "ShouldTransferFiles": "YES"}, errand.ad)
    ad.update(StreamOut=False, StreamErr=False)
    try:
        offered = {input: index for index, input in enumerate(manifest.inputs(source))}
        wanted = manifest.inputs(ad)
    except FileError as error:
        code = HoldCode.TRANSFER_INPUT_ERROR
        raise FilesError(error.failure("read the input", "submit", code)) from None
    for input in wanted:
        path = os.fsdecode(input.path)
        if "$$(" in path:
            raise _unfit(
                f"the input '{path}' depends on the machine, but must be sent before there is "
                "one; name the file without $$()"
            )
        if input not in offered:
            cure = "a route can add URLs, but no files, to a job that is sent with its files"
            if input == manifest.sent_program(ad):
                cure = "for a program that is already there, set TransferExecutable to false"
            raise _unfit(f"the copy needs '{path}', which is no input of the job itself; {cure}")
    return Luggage(ad, {input: offered[input] for input in wanted})


def asked_for(source: ClassAd) -> Callable[[Piece], bool]:
    """Tells the outputs that the source has a place for from any that only its route wanted."""
    try:
        to = destinations(source, b"")
    except FileError as error:
        code = HoldCode.TRANSFER_OUTPUT_ERROR
        raise FilesError(error.failure("write the output", "submit", code)) from None
    named = {top_name(name) for name in to.named}

    def is_asked_for(piece: Piece) -> bool:
        if (piece.directory or b"/" in piece.name) and not to.directories:
            return False
        top = top_name(piece.name)
        return top in named or (to.other_files and top not in (manifest.STDOUT, manifest.STDERR))

    return is_asked_for


def top_name(name: bytes) -> bytes:
    return name.partition(b"/")[0]


def _unfit(reason: str) -> FilesError:
    return FilesError(Failed(clip(reason), HoldCode.TRANSFER_INPUT_ERROR, errno.EINVAL))
