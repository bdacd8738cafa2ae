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
simulate seeds="10000":
    python -m tests.simulation --seeds "$1"

# Pin pyproject.toml's dependencies in requirements.txt; --upgrade moves them to the latest
pin *arguments:
    uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --generate-hashes \
        --custom-compile-command "deploy/bootstrap pin" --quiet --output-file requirements.txt "$@"
