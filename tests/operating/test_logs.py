"""Logs that follow a job, in both formats."""

import json
import re
import subprocess
import sys

from tests.waiting import eventually

FORGERY = "x\r\n2030-01-01T00:00:00.000Z error schedd[0] forged \x1b[2J\u2028"


def lines(pool, service):
    return pool.directory.log_file(service).read_text().splitlines()


def test_one_grep_follows_a_routed_job_and_its_copy(shared):
    cluster = shared.submit("executable = /bin/true\n+WantAway = true\nqueue")
    job = f"{cluster}.0"
    shared.kuntur("wait", job)

    def story(service, job):
        return " ".join(line for line in lines(shared, service) if f"] job={job} " in line)

    copy = re.search(r"route placed .*? copy=(\d+\.\d+)", story("schedd", job))[1]
    assert re.search("submitted.*route=Away.*finished .*exit_code=0", story("schedd", job))
    assert "is sent to" in story("job-router", job)
    assert re.search("begins.*has ended: exit code 0", story("startd", copy))


def test_users_text_forges_no_line_in_either_format(shared, configure):
    def hold():
        cluster = shared.submit("executable = /bin/true\nrequirements = false\nqueue")
        shared.kuntur("hold", cluster, "--reason", FORGERY)
        shared.kuntur("rm", cluster)
        return f"{cluster}.0"

    job = hold()
    [line] = eventually(lambda: [x for x in lines(shared, "schedd") if "forged" in x])
    assert line.isprintable()
    assert re.match(rf"\S+Z info schedd\[\w{{16}}\] job={job} schedd=\S+ held ", line)
    configure("LOG_FORMAT = json\nSTARTD.LOG_LEVEL = error\n")
    shared.kuntur("config", "reload")
    job = hold()
    [line] = eventually(lambda: [x for x in lines(shared, "schedd") if "forged" in x][1:])
    [schedd] = shared.json("status", "--services", "schedd")
    expected = {"job": job, "level": "info", "service": "schedd", "instance": schedd["instance"]}
    assert expected.items() <= json.loads(line).items()
    assert not lines(shared, "startd")[-1].startswith("{")


def test_a_wrong_format_is_refused_at_its_line(shared, configure):
    configure("\nLOG_FORMAT = xml\n")
    refusal = shared.kuntur("config", "check", check=False).stderr
    assert refusal.count("90-more.conf:2: error: LOG_FORMAT must be one of text, json") == 1


def test_a_log_that_nobody_reads_stalls_nothing_and_says_what_it_lost():
    program = """if True:
        import logging
        from kuntur_pool.log_lines import Lines, log_to_stderr
        log_to_stderr(Lines("schedd", "x"))
        for number in range(5000):
            logging.info("line %d", number)
        print(flush=True)
        input()
        logging.info("last")"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        process.stdout.readline()
        kept = process.stderr.read1(1 << 20).count(b"\n")
        rest = process.communicate(b"\n")[1].decode()
    assert f"dropped {5000 - kept} lines" in rest
    assert rest.endswith("last\n")
