"""A job's directory, its standard streams, and the files that go with it and come back."""

import contextlib
import os
import re
import stat
from functools import partial
from pathlib import Path

from kuntur_classad import Stored
from kuntur_config.spelling import did_you_mean
from kuntur_jobspec.draft import Attributes, Draft, Step
from kuntur_jobspec.scalars import KIB, read_size, unquoted
from kuntur_jobspec.transfers import split_files, url_scheme

_NULL = "/dev/null"
_SHOULD = {"YES": "YES", "TRUE": "YES", "NO": "NO", "FALSE": "NO", "IF_NEEDED": "IF_NEEDED"}
_WHEN = ("ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS")


def absolute(directory: str, name: str) -> str:
    """`.` and `..` stay, because the directory before them may be a link."""
    path = name if name.startswith("/") else f"{directory}/{name}"
    return re.sub("//+", "/", path) if "//" in path else path


def is_local(name: str) -> bool:
    """Whether the name is that of a file here and now: no URL, and nothing left to the match."""
    return "$$(" not in name and not url_scheme(name)


def size_kib(path: str) -> int:
    status = os.stat(path)  # noqa: PTH116  once for each job, where a Path costs more than the call
    size = status.st_size
    if stat.S_ISDIR(status.st_mode):
        size = 0
        for parent, _, names in os.walk(path):
            for name in names:
                with contextlib.suppress(OSError):
                    size += Path(parent, name).stat().st_size
    return -(-size // KIB)


def skips_file_checks(job: Draft) -> bool:
    text = job.text("skip_filechecks")
    if not text:
        return job.context.config.boolean("SUBMIT_SKIP_FILECHECKS")
    return text.lower() == "warn" or bool(job.boolean("skip_filechecks"))


def directory(job: Draft) -> Attributes:
    cwd, name = str(job.context.cwd), job.text("initialdir")
    path = absolute(cwd, name) if name else cwd
    if not os.path.isdir(path):  # noqa: PTH112  never raises, whatever the name
        raise job.refusal("initialdir", f"there is no directory '{path}'")
    return {"Iwd": path}


def _stream_file(command: str, attribute: str, job: Draft) -> Attributes:
    name = job.text(command) or _NULL
    return {attribute: name} if name != _NULL else {attribute: name, f"Transfer{attribute}": False}


def _stream_mode(command: str, attribute: str, job: Draft) -> Attributes:
    transfer, stream = job.boolean(f"transfer_{command}"), job.boolean(f"stream_{command}")
    if transfer is False or job.get(f"Transfer{attribute}") is False:
        return {f"Transfer{attribute}": False}
    return {f"Stream{attribute}": bool(stream)}


def _mode(job: Draft) -> Attributes:
    """Whether files are transferred, and when."""
    asked = job.text("should_transfer_files")
    written = asked or job.knob("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES") or "IF_NEEDED"
    if (should := _SHOULD.get(written.upper())) is None:
        message = f"should_transfer_files must be YES, NO or IF_NEEDED, not '{written}'"
        raise job.refusal("should_transfer_files", message)
    when = job.text("when_to_transfer_output").upper()
    if when and when not in _WHEN:
        message = f"when_to_transfer_output must be one of {', '.join(_WHEN)}, not '{when}'"
        raise job.refusal("when_to_transfer_output", message, did_you_mean(when, _WHEN))
    if when == "ON_EXIT_OR_EVICT" and should == "IF_NEEDED":
        if asked:
            message = "ON_EXIT_OR_EVICT needs 'should_transfer_files = YES', not IF_NEEDED"
            raise job.refusal("when_to_transfer_output", message)
        should = "YES"
    if should == "NO":
        for command in ("when_to_transfer_output", "transfer_input_files", "transfer_output_files"):
            if job.text(command):
                message = f"{command} contradicts 'should_transfer_files = NO'"
                raise job.refusal(command, message, "remove one of the two lines")
        if job.boolean("transfer_executable"):
            message = "transfer_executable contradicts 'should_transfer_files = NO'"
            raise job.refusal("transfer_executable", message, "remove one of the two lines")
    return {
        "ShouldTransferFiles": should,
        "WhenToTransferOutput": None if should == "NO" else when or "ON_EXIT",
        "FileSystemDomain": None if should == "YES" else job.knob("FILESYSTEM_DOMAIN"),
    }


def _inputs(job: Draft) -> Attributes:
    names = split_files(unquoted(job.text("transfer_input_files")))
    size = sum(_input_kib(job, "transfer_input_files", name) for name in names)
    if image := job.string("ContainerImageFullPath"):
        names.append(image)
        size += _input_kib(job, "container_image", image)
    if job.get("TransferIn") is not False:
        size += _input_kib(job, "input", job.string("In"))
    if isinstance(program_kib := job.get("ExecutableSize"), int):
        size += program_kib
    return {
        "TransferInput": ",".join(names) or None,
        "TransferInputSizeMB": -(-size // KIB),
        "DiskUsage": size,
    }


def _input_kib(job: Draft, command: str, name: str) -> int:
    if not is_local(name):
        return 0
    path = absolute(job.string("Iwd"), name)
    try:
        if path not in job.input_kib:
            job.input_kib[path] = _readable_kib(path)
        return job.input_kib[path]
    except (OSError, ValueError) as error:
        if skips_file_checks(job):
            return 0
        hint = "if it will exist by the time the job starts, add 'skip_filechecks = true'"
        if " " in name and command == "transfer_input_files":
            hint = "names are separated by commas"
        reason = getattr(error, "strerror", None) or error
        raise job.refusal(command, f"cannot read the input '{path}': {reason}", hint) from None


def _readable_kib(path: str) -> int:
    size = size_kib(path)
    if not os.access(path, os.R_OK):
        raise PermissionError(0, "Permission denied")
    return size


def _outputs(job: Draft) -> Attributes:
    listed, remaps = job.text("transfer_output_files"), unquoted(job.text("transfer_output_remaps"))
    return {
        "TransferOutput": ",".join(split_files(unquoted(listed))) if listed else None,
        "TransferOutputRemaps": remaps or None,
    }


def _estimates(job: Draft) -> Attributes:
    job.text("skip_filechecks")  # it has been heeded, also if no file was missing
    attributes: dict[str, Stored] = {}
    for command, attribute in (("image_size", "ImageSize"), ("disk_usage", "DiskUsage")):
        if text := job.text(command):
            if not (size := read_size(text, KIB)):
                raise job.refusal(command, f"{command} must be a size such as 500 MB, not '{text}'")
            attributes[attribute] = size
    return attributes


def url_methods(job: Draft) -> Attributes:
    """The methods of the job's URLs for which it brings no plugin of its own."""
    inputs, remaps = job.string("TransferInput"), job.string("TransferOutputRemaps")
    destination = job.string("OutputDestination")
    if "://" not in inputs + remaps + destination:
        return {}
    targets = [entry.partition("=")[2].strip() for entry in remaps.split(";")]
    methods = {url_scheme(name) for name in (*split_files(inputs), *targets, destination)}
    for plugin in job.string("TransferPlugins").split(";"):
        methods.difference_update(split_files(plugin.partition("=")[0]))
    return {"WantTransferPluginMethods": ",".join(sorted(filter(None, methods))) or None}


STANDARD_STREAMS: list[Step] = [
    partial(step, command, attribute)
    for command, attribute in (("input", "In"), ("output", "Out"), ("error", "Err"))
    for step in (_stream_file, _stream_mode)
]
TRANSFERS: list[Step] = [_mode, _inputs, _outputs, _estimates]
