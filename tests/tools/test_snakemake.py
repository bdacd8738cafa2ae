"""Snakemake with snakemake-executor-plugin-htcondor, which uses the Python bindings."""

WORKFLOW = """
rule total:
    input: "words.txt", "numbers.txt"
    output: "total.txt"
    shell: "cat {input} > {output}"

rule words:
    output: "words.txt"
    resources: request_memory="300MB", classad_Colour="red"
    shell: "echo one two > {output}"

rule numbers:
    output: "numbers.txt"
    shell: "echo 1 2 > {output}"
"""
FAILING = """
rule broken:
    output: "never.txt"
    shell: "echo out of luck >&2; exit 3"
"""
SNAKEMAKE = (
    *("snakemake", "--executor", "htcondor", "--jobs", "2", "--seconds-between-status-checks", "1"),
    # Each job imports the plugin, and HTCondor's own bindings are not installed here.
    *("--default-resources", "getenv='PYTHONPATH'"),
)


def test_workflow_of_three_rules_runs_as_three_jobs(tool, pool, tmp_path):
    (tmp_path / "Snakefile").write_text(WORKFLOW)
    tool(*SNAKEMAKE)
    assert (tmp_path / "total.txt").read_text() == "one two\n1 2\n"
    ads = pool.json("history", "--constraint", f'Iwd == "{tmp_path}"')
    jobs = {ad["JobBatchName"].partition("-")[0]: ad for ad in ads}
    assert {rule: ad["ExitCode"] for rule, ad in jobs.items()} == {
        "total": 0,
        "words": 0,
        "numbers": 0,
    }
    assert (jobs["words"]["RequestMemory"], jobs["words"]["Colour"]) == (300, "red")


def test_failing_rule_is_reported(tool, tmp_path):
    (tmp_path / "Snakefile").write_text(FAILING)
    done = tool(*SNAKEMAKE, check=False)
    assert done.returncode == 1
    assert "Error in rule broken" in done.stderr
    assert "ExitCode 1" in done.stderr
    [errors] = tmp_path.glob(".snakemake/htcondor/broken/*.err")
    assert "out of luck" in errors.read_text()
