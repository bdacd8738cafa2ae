"""Which files a job's ad sends to its scratch directory and back, and under what names."""

import errno
import os
import re

from kuntur_classad import ClassAd
from kuntur_jobspec.transfers import input_files, output_files, preserved_name, url_scheme
from kuntur_pool.parcels import FileError, Source

STDOUT = b"_condor_stdout"
STDERR = b"_condor_stderr"
NOWHERE = b"/dev/null"

FILE_ATTRIBUTES = frozenset(
    {"cmd", "iwd", "in", "out", "err", "userlog", "shouldtransferfiles", "whentotransferoutput"}
    | {"transferin", "transferout", "transfererr", "transferexecutable"}
    | {"transferinput", "transferoutput", "transferoutputremaps", "preserverelativepaths"}
)
"""The schedd reads them again as a run goes on, and must find what the startd was told."""

_AFTER_PATH = re.compile(r"[?#].*", re.DOTALL)
_USER = re.compile(r"(?<=://)[^/]*@")


def raw(text: str) -> bytes:
    """An ad's text as the kernel takes it, whatever the service's locale."""
    return text.encode(errors="surrogateescape")


def in_iwd(ad: ClassAd, name: str) -> bytes:
    if url_scheme(name):
        raise FileError(shown_url(name), errno.EPROTONOSUPPORT, "only inputs can be URLs")
    return os.path.join(raw(ad.string("Iwd")), raw(name))


def sent_program(ad: ClassAd) -> Source | None:
    if not ad.boolean("TransferExecutable", True):
        return None
    return _input(ad, ad.string("Cmd"))


def sent_stdin(ad: ClassAd) -> Source | None:
    return _input(ad, ad.string("In")) if is_sent(ad, "In") else None


def inputs(ad: ClassAd) -> list[Source]:
    """Of two with the same name the later one stays, so the program comes last."""
    listed = (_listed(ad, n, in_iwd(ad, n)) for n in input_files(ad) if not url_scheme(n))
    own = (
        s for s in (sent_stdin(ad), sent_program(ad)) if s and not url_scheme(os.fsdecode(s.path))
    )
    return list(dict.fromkeys((*listed, *own)))


def url_inputs(ad: ClassAd) -> list[str]:
    """The inputs that the execute machine fetches itself."""
    named = [*input_files(ad), ad.string("In") if is_sent(ad, "In") else ""]
    named.append(ad.string("Cmd") if ad.boolean("TransferExecutable", True) else "")
    return list(dict.fromkeys(filter(url_scheme, named)))


def url_name(url: str) -> bytes:
    """What it is called in scratch."""
    name = raw(_AFTER_PATH.sub("", url).partition("://")[2].partition("/")[2].rpartition("/")[2])
    if name in (b"", b".", b".."):
        raise FileError(shown_url(url), errno.EINVAL, "the URL does not end in a file's name")
    return name


def shown_url(url: str) -> bytes:
    """Without the parts that may be secrets."""
    return raw(_USER.sub("", _AFTER_PATH.sub("", url), 1))


def returned_streams(ad: ClassAd) -> dict[bytes, bytes]:
    """Where stdout and stderr go, by their names in scratch. They may share a file."""
    out, err = _sent_stream(ad, "Out"), _sent_stream(ad, "Err")
    if out and err and os.path.normpath(out) == os.path.normpath(err):
        err = None
    return {name: path for name, path in ((STDOUT, out), (STDERR, err)) if path}


def streamed(ad: ClassAd) -> list[bytes]:
    """Those of `returned_streams` that are also sent while the job runs."""
    out, err = (ad.boolean(f"Stream{name}") and is_sent(ad, name) for name in ("Out", "Err"))
    if not (out or err):
        return []
    returned = returned_streams(ad)
    wanted = {STDOUT: out or (err and STDERR not in returned), STDERR: err}
    return [name for name in returned if wanted[name]]


def listed_outputs(ad: ClassAd) -> list[Source] | None:
    """With paths relative to scratch. None if the job leaves it to us to find its outputs."""
    names = output_files(ad)
    return None if names is None else [_listed(ad, n, raw(n)) for n in dict.fromkeys(names)]


def is_sent(ad: ClassAd, stream: str) -> bool:
    """Whether In, Out or Err is a file of the submit machine."""
    return ad.boolean(f"Transfer{stream}", True) and raw(ad.string(stream)) not in (b"", NOWHERE)


def _sent_stream(ad: ClassAd, stream: str) -> bytes | None:
    return in_iwd(ad, ad.string(stream)) if is_sent(ad, stream) else None


def _input(ad: ClassAd, name: str) -> Source:
    return Source(raw(name), url_name(name)) if url_scheme(name) else _source(in_iwd(ad, name))


def _listed(ad: ClassAd, name: str, path: bytes) -> Source:
    kept = preserved_name(name) if ad.boolean("PreserveRelativePaths") else None
    return Source(path, raw(kept)) if kept else _source(path)


def _source(path: bytes) -> Source:
    name = os.path.basename(path)
    if name in (b"", b".", b".."):
        return Source(os.path.join(path, b""), b"")
    return Source(path, name)
