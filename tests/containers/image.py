"""`python -m tests.containers.image` fills Docker's cache with the layers of the pool's image."""

from tests.containers.stack import fresh_clone

if __name__ == "__main__":
    with fresh_clone() as stack:
        stack.compose("build", timeout_s=None)
