"""condor_submit."""

import contextlib
import re
from collections.abc import Coroutine, Iterator, Sequence
from pathlib import Path

from kuntur.submitting import Submission
from kuntur.tools import STAYS_TEN_DAYS, ToolClient
from kuntur.userlogs import has_logs
from kuntur_classad import ClassAd, Diagnostic, InputError, unparse
from kuntur_classad.diagnostic import KunturError
from kuntur_cli.arguments import read_input
from kuntur_cli.condor.options import Given, Line, Option, Syntax, lacking
from kuntur_cli.condor.reaching import SCHEDD_OPTIONS, client_of
from kuntur_cli.condor.submit_words import Voice, fail, long_form, warn
from kuntur_cli.output import emit, report
from kuntur_jobspec import SubmitFile

_SYNTAX = Syntax(
    "condor_submit [OPTION ...] [KEY=VALUE ...] [FILE | -]",
    Option("v[erbose]", "print each job's ad; the default if the file is -"),
    Option("ter[se]", "print only the first and the last id"),
    Option("a[ppend] LINE", "a line that stands before each queue statement"),
    Option("q[ueue] WORD...", "what follows the word queue, for a file that has none"),
    Option("b[atch-name] NAME", "the jobs' JobBatchName"),
    Option("b[atch-id] ID", "the jobs' JobBatchId"),
    Option("fi[le] FILE", "the submit file"),
    Option("s[pool]", "send the inputs now; condor_transfer_data fetches the outputs"),
    Option("r[emote] NAME", "as -name with -spool"),
    Option("dry[-run]:full,cluster=N FILE", "only check, and write the ads to FILE or -"),
    Option("du[mp] FILE", "the same, but worded as a submission"),
    Option("max[jobs] N", "refuse a file that makes more jobs"),
    Option("sin[gle-cluster]", "refuse a file that makes more than one cluster"),
    Option("u[nused]", "do not warn of lines that nothing uses"),
    Option("dis[able]", "accepted: input and output files are never opened to test them"),
    Option("fa[ctory]|g[enerator]", "accepted: a large cluster is cheap to queue as it is"),
    lacking("i[nteractive]", "use 'kuntur run', and 'kuntur tail' for a job that is running"),
    lacking("it[erate] WORD...", "use -queue"),
    lacking("table FILE", "use -queue 'NAME,NAME from FILE'"),
    lacking("digest FILE", "jobs are made when they are submitted; -dry-run shows them"),
    lacking("cap[abilities]:LEVEL", "the manual's page on submit files lists the commands"),
    lacking("allow-cr[lf-script]", "such a script cannot start: run dos2unix on it"),
    lacking("force-m[pi-universe]", "run the ranks on one machine, with request_cpus"),
    *SCHEDD_OPTIONS,
)
_QUEUE_STATEMENT = re.compile(r"\s*queue(?:\s+(?!\s*=)|$)(.*)", re.IGNORECASE | re.DOTALL)


def condor_submit(argv: list[str]) -> int | Coroutine[None, None, int]:
    line = _SYNTAX.read(argv)
    if remote := line.value("remote"):
        line = Line((*line, Given("name", (remote,)), Given("spool", ())))
    name, (append, queue) = _file_name(line), _appended(line)
    settings = [word for word in line.words if "=" in word]
    output = line.value("dry-run") or line.value("dump")
    if line.has("dry-run") and line.has("dump"):
        raise _SYNTAX.error("-dry-run and -dump cannot be used together")
    if output and name is None:
        raise _SYNTAX.error(f"the ads would overwrite '{output}': name the submit file after it")
    line = Line((Given("verbose", ()), *line)) if name == "-" else line
    client, voice = client_of(line), Voice(line, is_announced=name != "-")
    try:
        # Inside the event loop, Ctrl-C would not interrupt a read from the terminal.
        is_whole = name is None and queue is not None and (append or settings)
        text, source = ("", "<command line>") if is_whole else _read(name or "-")
        voice.begin()
        if line.has("spool"):
            settings.insert(0, STAYS_TEN_DAYS)
        file = client.read_submit(
            text, source=source, settings=settings, append=append, queue=queue
        )
        if not file.description.size:
            return voice.tell_of_nothing(source)
        parts = _within_limits(line, file)
        if len(parts) > 1:
            client.preview(file, spool=line.has("spool"))
        if output:
            return _rehearse(client, line, voice, parts, output)
    except KunturError as error:
        return fail(error)
    return _queue(client, line, voice, parts)


def _file_name(line: Line) -> str | None:
    names = [*line.values("file"), *(word for word in line.words if "=" not in word)]
    if len(names) > 1:
        raise _SYNTAX.error(f"one submit file at a time: '{names[0]}' or '{names[1]}'")
    return names[0] if names else None


def _read(name: str) -> tuple[str, str]:
    try:
        return read_input(name)
    except InputError as error:
        if not isinstance(cause := error.__context__, OSError):
            raise
        message = f"Failed to open command file ({name}) ({cause.strerror})"
        raise InputError(Diagnostic(message)) from None


def _appended(line: Line) -> tuple[list[str], str | None]:
    """The lines, and what follows the word queue."""
    lines, queues = [], [" ".join(given.values) for given in line if given.name == "queue"]
    for text in line.values("append"):
        if statement := _QUEUE_STATEMENT.fullmatch(text):
            queues.append(statement[1])
        else:
            lines.append(text)
    if len(queues) > 1:
        raise _SYNTAX.error("only one -queue command allowed")
    for option, attribute in (("batch-name", "JobBatchName"), ("batch-id", "JobBatchId")):
        if (value := line.value(option)) is not None:
            quoted = value if value.startswith('"') else unparse(value, old_syntax=True)
            lines.append(f"MY.{attribute} = {quoted}")
    return lines, queues[0] if queues else None


def _within_limits(line: Line, file: SubmitFile) -> list[SubmitFile]:
    """One for each cluster."""
    most, parts = line.integer("maxjobs") or 0, file.clusters()
    if 0 < most < file.description.size:
        raise InputError(Diagnostic(f"Number of submitted jobs would exceed -maxjobs ({most})"))
    if line.has("single-cluster") and len(parts) > 1:
        message = "Number of submitted clusters would exceed 1 and -single-cluster was specified"
        raise InputError(Diagnostic(message))
    return parts


async def _queue(client: ToolClient, line: Line, voice: Voice, parts: list[SubmitFile]) -> int:
    queued: list[Submission] = []
    async with client:
        try:
            for part in parts:
                queued.append(await client.enqueue(part, spool=line.has("spool")))
        except KunturError as error:
            status = fail(error)
            if earlier := [it.cluster for it in queued]:
                await client.act("remove", earlier, reason="the rest of its file was not queued")
                report(f"  the file's earlier clusters are removed: {' '.join(map(str, earlier))}")
            return status
        # condor_wait takes a log without their submit events for one whose jobs are all done.
        if logged := [it.cluster for it in queued if has_logs(it.jobs)]:
            with contextlib.suppress(KunturError):
                await client.await_logs(logged)
    for submission in queued:
        voice.count(submission.count)
        voice.show(submission.ads(client.user()))
    voice.end((it.cluster, it.count) for it in queued)
    warn(line, parts, [warning for it in queued for warning in it.warnings])
    if not line.has("spool") and (ids := [str(it.cluster) for it in queued if it.spooled]):
        report("WARNING: the jobs are spooled, since the schedd cannot see their directory")
        report(f"  'condor_transfer_data {' '.join(ids)}' brings their outputs and log back")
    return 0


def _rehearse(
    client: ToolClient, line: Line, voice: Voice, parts: list[SubmitFile], output: str
) -> int:
    is_full, first = _dry_run_modifiers(line)
    previews = [
        client.preview(part, spool=line.has("spool"), cluster=id)
        for id, part in enumerate(parts, first)
    ]
    ads = [ad for preview in previews for ad in preview.ads]
    texts = map(long_form, ads) if is_full else (it for one in previews for it in _changes(one.ads))
    if output != "-":
        try:
            Path(output).write_text("\n".join(texts), errors="surrogateescape")
        except OSError as error:
            raise InputError(Diagnostic(f"cannot write '{output}': {error.strerror}")) from None
    for text in texts if output == "-" and not is_full else ():
        emit(f"\n{text}")
        voice.count(1)
    voice.count(len(ads) if output != "-" or is_full else 0)
    voice.show(ads)
    voice.end((id, len(preview.ads)) for id, preview in enumerate(previews, first))
    if output == "-" and is_full:
        emit("".join(f"\n{text}" for text in texts))
    warn(line, parts, [warning for preview in previews for warning in preview.warnings])
    return 0


def _dry_run_modifiers(line: Line) -> tuple[bool, int]:
    """Whether each ad is written in full, and the first cluster's id."""
    is_full, cluster = False, 1
    typed = ",".join(given.modifiers for given in line if given.name == "dry-run")
    for modifier in filter(None, typed.split(",")):
        if found := re.fullmatch("cluster=([0-9]{1,9})", modifier):
            cluster = max(1, int(found[1]))
        elif modifier == "full":
            is_full = True
        else:
            raise _SYNTAX.error(f"Kuntur's condor_submit lacks -dry-run:{modifier}")
    return is_full, cluster


def _changes(ads: Sequence[ClassAd]) -> Iterator[str]:
    """The first job of a cluster in full, and of the others what differs from it."""
    first = {name: _text(ads[0], name) for name in ads[0]}
    yield "".join(f"{name}={text}\n" for name, text in first.items())
    for ad in ads[1:]:
        own = dict.fromkeys(first, "undefined") | {name: _text(ad, name) for name in ad}
        yield "".join(f"{name}={text}\n" for name, text in own.items() if text != first.get(name))


def _text(ad: ClassAd, name: str) -> str:
    return unparse(ad[name], old_syntax=True)
