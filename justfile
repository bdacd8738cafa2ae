# `deploy/bootstrap RECIPE` makes .venv, and then runs one of these.

set positional-arguments

export PATH := justfile_directory() / ".venv/bin" + ":" + env("PATH")

[private]
default:
    @just --list --unsorted

# Run a parameter sweep in a throwaway pool
demo:
    @examples/sweep/demo

# Run the tests; arguments go to pytest
test *arguments:
    pytest --numprocesses auto --dist worksteal "$@"

# Run grid jobs at real HTCondor and Slurm, in a container; needs Docker, root and debootstrap
test-peers *arguments:
    pytest tests/peers "$@"

# Run compose.yaml's pool, and scale, kill and cut off its containers; needs Docker and Compose
test-containers *arguments:
    pytest tests/containers "$@"

# Test the dashboard in a real browser; needs Chromium
test-browser *arguments:
    pytest tests/browser "$@"

# Run Dask, Parsl and Snakemake, unmodified, on a pool; installs them into .venv-tools
test-tools *arguments:
    pytest tests/tools "$@"

# Check format, style, types and the imports between packages
lint:
    ruff format --check . deploy/bootstrap
    ruff check . deploy/bootstrap
    mypy
    lint-imports

# Format the code, and fix what ruff can
fmt:
    ruff check --fix-only . deploy/bootstrap
    ruff format . deploy/bootstrap

# Check the promises under many seeds of crashes and lost messages
simulate seeds="10000" *options:
    python -m tests.simulation --seeds "$@"

# Give the same work to Kuntur, HTCondor and HyperQueue: [ROW...] [--systems kuntur]; see --help
bench *arguments:
    @python -m tests.benchmarks "$@"

# Write the chart and the tables of docs/performance.md from the output of `bench --json`
bench-page +files:
    python -m tests.benchmarks.page "$@"

# Hold 100,000 running jobs on 10,000 simulated machines, with a million queued; see --help
scale *arguments:
    @python -m tests.benchmarks.scale "$@"

# Run many jobs through a pool, and check that nothing in it grows; see --help
soak *arguments:
    python -m tests.soak "$@"

# Run 20,000 jobs while the pool's processes are killed and frozen; --help shows the options
chaos *arguments:
    python -m tests.chaos "$@"

# Fuzz the readers of text and messages: [TARGET...] [--seconds N]; installs atheris into .fuzz
fuzz *arguments:
    python -m tests.fuzz "$@"

# Queue a million jobs and flood the services, while leases and another user are watched
load *arguments:
    python -m tests.load "$@"

# Check that the cost of reading and evaluating grows linearly; arguments choose cases by name
limits *arguments:
    python -m tests.limits "$@"

compile := "uv pip compile --universal --python-version 3.11 --generate-hashes --quiet --custom-compile-command 'deploy/bootstrap pin'"

# Pin pyproject.toml's dependencies, for a checkout, the image, the workflow tools, the fuzzer and the benchmarks; --upgrade moves them to the latest
pin *arguments:
    {{ compile }} pyproject.toml --extra dev --output-file requirements.txt "$@"
    {{ compile }} pyproject.toml --constraints requirements.txt --no-annotate --output-file deploy/pins/run.txt
    echo hatchling | {{ compile }} - --constraints requirements.txt --no-annotate --output-file deploy/pins/build.txt
    {{ compile }} pyproject.toml tests/tools/requirements.in --constraints deploy/pins/run.txt --constraints deploy/pins/build.txt --no-emit-package htcondor --no-annotate --output-file tests/tools/requirements.txt "$@"
    {{ compile }} tests/fuzz/requirements.in --no-annotate --output-file tests/fuzz/requirements.txt "$@"
    {{ compile }} tests/benchmarks/requirements.in --no-annotate --output-file tests/benchmarks/requirements.txt "$@"
