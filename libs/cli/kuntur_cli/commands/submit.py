"""`kuntur submit`."""

from argparse import Namespace
from collections.abc import Coroutine

from kuntur.tools import ToolClient
from kuntur_cli.arguments import Parser, add_schedd, read_input, setting
from kuntur_cli.commands import Action
from kuntur_cli.listing import print_ads
from kuntur_cli.output import report, say
from kuntur_jobspec import SubmitFile


def submit_command(parser: Parser) -> Action:
    """Queue the jobs of an HTCondor submit file: all of them, or none.

    Example:
      kuntur submit sweep.sub
      kuntur submit sweep.sub dataset=march --append request_memory=4GB
      kuntur submit sweep.sub --dry-run --json
    """
    parser.add_argument("file", metavar="FILE", help="the submit file, or - for standard input")
    parser.add_argument(
        "settings",
        metavar="KEY=VALUE",
        nargs="*",
        default=[],
        type=setting,
        help="a line that stands before the file's own",
    )
    parser.add_argument(
        "-a",
        "--append",
        metavar="LINE",
        action="append",
        default=[],
        help="a line that stands before each queue statement, and so overrides the file",
    )
    parser.add_argument(
        "--queue", metavar="TEXT", help="what follows the word queue, for a file that has none"
    )
    parser.add_argument(
        "--spool",
        action="store_true",
        help="send the inputs now, and keep the outputs with the schedd until they are fetched",
    )
    parser.add_argument("--dry-run", action="store_true", help="only check; needs no pool")
    parser.add_argument(
        "--json",
        action="store_true",
        help="print the cluster and count as JSON; with --dry-run, the job ads",
    )
    add_schedd(parser)
    return _submit


def _submit(arguments: Namespace) -> int | Coroutine[None, None, int]:
    # Inside the event loop, Ctrl-C would not interrupt a read from the terminal.
    text, source = read_input(arguments.file)
    client = ToolClient(schedd=arguments.schedd)
    file = client.read_submit(
        text,
        source=source,
        settings=arguments.settings,
        append=arguments.append,
        queue=arguments.queue,
    )
    if not arguments.dry_run:
        return _queue(client, file, spool=arguments.spool, as_json=arguments.json)
    preview = client.preview(file, spool=arguments.spool)
    report(*preview.warnings)
    if arguments.json:
        print_ads(preview.ads, as_json=True)
    else:
        say(f"{len(preview.ads)} job(s) would be submitted.")
    return 0


async def _queue(client: ToolClient, file: SubmitFile, *, spool: bool, as_json: bool) -> int:
    async with client:
        submission = await client.enqueue(file, spool=spool)
    report(*submission.warnings)
    if submission.spooled:
        why = "" if spool else ", since the schedd cannot see their directory"
        cure = f"'kuntur wait {submission.cluster}' or 'kuntur fetch {submission.cluster}'"
        report(f"The jobs are spooled{why}: {cure} brings their outputs back.")
    if as_json:
        from kuntur_cli.records import print_json

        print_json({"cluster": submission.cluster, "count": submission.count})
    else:
        say(f"{submission.count} job(s) submitted to cluster {submission.cluster}.")
    return 0
