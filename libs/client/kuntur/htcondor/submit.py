"""Submit: a submit file's settings as a mapping, and its queue statement."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import ClassVar

from kuntur.client import Client
from kuntur.errors import warn
from kuntur.htcondor.classad import ClassAd, ExprTree
from kuntur.htcondor.errors import HTCondorValueError, Partial, translated
from kuntur_classad import Diagnostic, InputError, Place, unparse
from kuntur_classad.values import to_bytes
from kuntur_config.macros import Definition
from kuntur_config.references import NAME
from kuntur_config.statements import Command
from kuntur_config.text import decode_text
from kuntur_jobspec import SubmitContext, SubmitFile
from kuntur_jobspec.description import CLUSTER, Description, start_description, statements
from kuntur_jobspec.queueing import Queue

Items = Iterable[str | Mapping[str, object]]

_SOURCE = "<Submit>"
_KEYWORD = re.compile(r"^\s*queue(\s+|$)", re.IGNORECASE)
_PYTHON_METHOD, _FIRST_FREE_METHOD = 2, 100


class Submit(Partial, MutableMapping[str, str]):
    """Keys match in any case, `+Name` is `MY.Name`, and values are as in a submit file."""

    _lacking: ClassVar = {
        "from_dag from_dag_options": "Kuntur runs no DAGs",
        "queue queue_with_itemdata": "use Schedd.submit",
        "procs": "use jobs",
    }

    def __init__(
        self,
        input: str | Mapping[str, object] | None = None,
        queue: str | None = None,
        **kwargs: object,
    ) -> None:
        self._definitions: dict[str, Definition] = {}
        self._used: set[str] = set()
        self._queue: str = input._queue if isinstance(input, Submit) else ""
        self._method = _PYTHON_METHOD
        if isinstance(input, str):
            with translated():
                self._read(input)
        elif not isinstance(input, Mapping | None):
            raise TypeError(f"a Submit is made from a string or a dict, not {type(input).__name__}")
        for key, value in {**(input if isinstance(input, Mapping) else {}), **kwargs}.items():
            self[key] = value
        if queue is not None:
            self.setQArgs(queue)

    def __getitem__(self, key: str) -> str:
        if (definition := self._definitions.get(_spelt(key).lower())) is None:
            raise KeyError(key)
        return definition.text

    def __setitem__(self, key: str, value: object) -> None:
        name, text = _checked(key), value_text(key, value)
        if name.lower() == "queue":
            raise HTCondorValueError("'queue' is no key: pass queue=..., or call setQArgs")
        line = f"{name} = {text}".partition("\n")[0]
        place = Place(_SOURCE, len(self._definitions) + 1, 1, len(name), line)
        self._definitions[name.lower()] = Definition(name, text, place)

    def __delitem__(self, key: str) -> None:
        del self._definitions[_spelt(key).lower()]

    def __iter__(self) -> Iterator[str]:
        return iter([definition.name for definition in self._definitions.values()])

    def __len__(self) -> int:
        return len(self._definitions)

    def __str__(self) -> str:
        lines = [
            f"{name} @=end\n{text}\n@end" if "\n" in text else f"{name} = {text}"
            for name, text in self.items()
        ]
        return "\n".join([*lines, f"queue {self._queue}".rstrip(), ""])

    def __repr__(self) -> str:
        return f"Submit({self})"

    def getQArgs(self) -> str:
        """What follows the word `queue`, on its line."""
        return self._queue.partition("\n")[0]

    def setQArgs(self, args: str) -> None:
        self._queue = _KEYWORD.sub("", args).strip()

    def expand(self, attr: str) -> str:
        """The value with its macros expanded, as for job 1.0."""
        if attr not in self:
            raise KeyError(attr)
        with translated():
            macros = self._description(_context()).macros
            macros.live[CLUSTER] = "1"
            return macros.value(_spelt(attr)) or ""

    def itemdata(self, qargs: str | None = None) -> Iterator[dict[str, str]] | None:
        """The items of the queue statement, or of `qargs`. None if it has only a count."""
        with translated():
            queue = _queue(self._description(_context()), self._queue if qargs is None else qargs)
        rows = [dict(zip(queue.variables, item[1:], strict=True)) for item in queue.items]
        return iter(rows) if queue.variables else None

    def jobs(
        self,
        count: int = 0,
        itemdata: Items | None = None,
        clusterid: int = 1,
        *,
        qdate: int = 0,
        owner: str = "",
    ) -> Iterator[ClassAd]:
        """The ads that `Schedd.submit` would queue. Needs no running pool."""
        with translated():
            context = _context()
            table = self._file(context, count, itemdata, self._queue).jobs(clusterid)
        shared = {"ClusterId": clusterid, "Owner": owner or context.user}
        for proc, core in enumerate(table):
            ad = ClassAd._of(core.copy())
            ad.update(shared, ProcId=proc, QDate=qdate or int(time.time()))
            yield ad

    def getSubmitMethod(self) -> int:
        return self._method

    def setSubmitMethod(self, method_value: int = -1, allow_reserved_values: bool = False) -> None:
        """Sets the jobs' JobSubmitMethod; a negative one leaves it out."""
        if 0 <= method_value < _FIRST_FREE_METHOD and not allow_reserved_values:
            raise HTCondorValueError(f"submit methods below {_FIRST_FREE_METHOD} are reserved")
        self._method = int(method_value)

    def issue_credentials(self) -> None:
        """Kuntur stores no credentials for jobs, so there is never a URL to visit."""

    def _read(self, text: str) -> None:
        description = start_description(_SOURCE, _context(), ())
        commands = statements(description, decode_text(to_bytes(text), _SOURCE), _SOURCE)
        if command := next(commands, None):
            self._queue = _whole(command)
        if slip := description.macros.find("queue"):
            hint = f"write 'queue {slip.text}'"
            raise InputError(Diagnostic("a queue statement has no '='", slip.place, hint))
        self._definitions = dict(description.macros.definitions)
        self._used = description.macros.used
        if second := next(commands, None):
            message = "a Submit has one queue statement, so this one queues nothing"
            hint = "make a Submit for each, or pass the text to kuntur.SyncClient.submit"
            warn([Diagnostic(message, second.place, hint, "warning")])
        warn(description.warnings)

    def _description(self, context: SubmitContext, defaults: Sequence[str] = ()) -> Description:
        description = start_description(_SOURCE, context, defaults)
        macros = description.macros
        if self._method >= 0 and "MY.JobSubmitMethod" not in self:
            macros.define("MY.JobSubmitMethod", str(self._method))
        for definition in self._definitions.values():
            macros.define(definition.name, definition.text, definition.place)
        macros.used |= self._used
        return description

    def _file(
        self,
        context: SubmitContext,
        count: int,
        items: Items | None,
        qargs: str,
        defaults: Sequence[str] = (),
    ) -> SubmitFile:
        """`items` stand for the whole queue statement, and a `count` for its count."""
        if not hasattr(count, "__index__") or count < 0:
            raise HTCondorValueError(f"count is {count!r}, which is not a number of jobs")
        description = self._description(context, defaults)
        limit = context.config.integer("MAX_JOBS_PER_SUBMISSION")
        queue = _queue(description, qargs) if items is None else _listed(islice(items, limit + 1))
        description.add(replace(queue, count=int(count) or queue.count))
        return SubmitFile(description)


def _context() -> SubmitContext:
    return Client()._context()


def _whole(command: Command) -> str:
    """With the lines of a list that the statement opens."""
    lines = [first := command.rest.text]
    if first.count("(") > first.count(")"):
        while not lines[-1].startswith(")") and (line := command.lines.logical()):
            lines.append(line.text)
    return "\n".join(lines)


def _queue(description: Description, qargs: str) -> Queue:
    text = "queue " + _KEYWORD.sub("", qargs)
    if (command := next(statements(description, text, _SOURCE), None)) is None:
        raise HTCondorValueError(f"'{text}' is not a queue statement")
    return description.read_queue(command)


def _listed(items: Items) -> Queue:
    names: dict[str, str] = {}
    rows = []
    for item in items:
        row = {}
        for key, value in (item if isinstance(item, Mapping) else {"Item": item}).items():
            name = _checked(key)
            names.setdefault(name.lower(), name)
            row[name.lower()] = value_text(key, value)
        rows.append(row)
    table = [(str(n), *(row.get(key, "") for key in names)) for n, row in enumerate(rows)]
    return Queue(Place("<itemdata>"), 1, tuple(names.values()), tuple(table))


def _spelt(key: object) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a key is a string, not {type(key).__name__}")
    key = key.strip()
    return f"MY.{key[1:]}" if key.startswith("+") else key


def _checked(key: object) -> str:
    if not NAME.fullmatch(name := _spelt(key)):
        raise HTCondorValueError(f"{key!r} cannot be a key: use letters, digits, '_' and '.'")
    return name


def value_text(key: str, value: object) -> str:
    if isinstance(value, ClassAd | ExprTree):
        return unparse(ClassAd({"It": value})._ad["It"], old_syntax=True)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if not isinstance(value, str | int | float):
        raise TypeError(f"the value of {key!r} must be a string, not {type(value).__name__}")
    return str(value).strip()
