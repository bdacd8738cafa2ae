"""The attributes of a job that only its owner and the admins may see."""

PRIVATE = ("environment", "env", "match_exp_environment", "match_exp_env")
HIDDEN = "(private)"
"""In place of such a value in a verdict or an event, which every user can read."""


def is_private(attribute: str) -> bool:
    return attribute.lower() in PRIVATE
