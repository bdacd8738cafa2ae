"""The lines of a service's log: text or JSON, and never one that a user's text has forged."""

import json
import logging
import os
import select
import time
from functools import lru_cache
from typing import NamedTuple, Self

from kuntur_classad import Diagnostic, InputError
from kuntur_config import Config

_FORMATS = ("text", "json")
_LEVELS = ("debug", "info", "warning", "error")
_STDERR = 2
_PATIENCE_MS = 1000


class LogSettings(NamedTuple):
    format: str
    level: str

    @classmethod
    def read(cls, config: Config) -> Self:
        return cls(
            _choice(config, "LOG_FORMAT", _FORMATS, "text"),
            _choice(config, "LOG_LEVEL", _LEVELS, "info"),
        )


def about(schedd: str, job: object) -> dict[str, str]:
    """The `extra` of a line about a job."""
    return {"job": str(job), "schedd": schedd}


class Lines(logging.Formatter):
    def __init__(self, service: str, name: str) -> None:
        super().__init__()
        self.instance = ""
        self.is_json = False
        self._service, self._name, self._pid = str(service), name, os.getpid()

    def configure(self, settings: LogSettings, logger: logging.Logger = logging.root) -> None:
        self.is_json = settings.format == "json"
        # The libraries' own debugging would show the bus's traffic, and with it users' data.
        level = logging.getLevelNamesMapping()[settings.level.upper()]
        logger.setLevel(max(level, logging.INFO))
        logging.getLogger(f"kuntur_{self._service.replace('-', '_')}").setLevel(level)

    def format(self, record: logging.LogRecord) -> str:
        second = _second(int(record.created))
        when, level = f"{second}.{int(record.msecs):03}Z", record.levelname.lower()
        message, job = record.getMessage(), record.__dict__.get("job")
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if self.is_json:
            fields = {"time": when, "level": level, "service": self._service, "name": self._name}
            fields |= {"instance": self.instance, "message": message}
            if job:
                fields |= about(record.__dict__["schedd"], job)
            if trace:
                fields["exception"] = trace
            return json.dumps(fields, separators=(",", ":"))
        lines = [f"job={job} schedd={record.__dict__['schedd']} {message}"] if job else []
        lines = (lines or message.split("\n")) + trace.splitlines()
        text = "\n  | ".join(map(_printable, lines))
        return f"{when} {level} {self._service}[{self.instance or self._pid}] {text}"


class _Stderr(logging.Handler):
    """Drops lines while nobody reads them: a stuck reader must not cost jobs their leases."""

    def __init__(self) -> None:
        super().__init__()
        self._room = select.poll()
        self._room.register(_STDERR, select.POLLOUT)
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if self._dropped:
                text = f"dropped {self._dropped} lines that could not be written"
                self._write(logging.makeLogRecord({"msg": text, "levelname": "WARNING"}))
                self._dropped = 0
            self._write(record)
        except OSError:
            self._dropped += 1
        except Exception:
            self.handleError(record)

    def _write(self, record: logging.LogRecord) -> None:
        data = f"{self.format(record)}\n".encode()
        while data:
            if not self._room.poll(0 if self._dropped else _PATIENCE_MS):
                raise BlockingIOError
            data = data[os.write(_STDERR, data[: select.PIPE_BUF]) :]


def log_to_stderr(lines: Lines) -> None:
    # No line shows these, and finding them out is a third of its cost.
    logging.logThreads = logging.logMultiprocessing = False
    logging._srcfile = None
    handler = _Stderr()
    handler.setFormatter(lines)
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)


@lru_cache(maxsize=1)
def _second(at: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at))


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _choice(config: Config, name: str, choices: tuple[str, ...], default: str) -> str:
    if (text := config.text(name).lower() or default) not in choices:
        message = f"{name} must be one of {', '.join(choices)}, not '{text[:200]}'"
        raise InputError(Diagnostic(message, config.origin(name)))
    return text
