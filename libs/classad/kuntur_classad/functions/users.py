"""Functions that look a user up."""

from ..scope import Operand, Scope
from ..usermap import map_user
from ..values import ERROR, UNDEFINED, fold_case
from .registry import ALWAYS, function
from .string_lists import items_of


# Volatile, since a reload may bring other maps.
@function("userMap", 2, 4, takes="scope and values", volatile=ALWAYS)
def user_map(scope: Scope, name: Operand, user: Operand, *rest: Operand) -> Operand:
    """userMap(map, user[, preferred[, default]]). With `preferred`, one group of the list."""
    default = rest[1] if len(rest) == 2 else UNDEFINED
    if not isinstance(name, str) or not isinstance(user, str):
        return ERROR if ERROR in (name, user) else default
    mapped = map_user(name, user)
    if mapped is None:
        return default
    if not rest:
        return mapped
    groups = items_of(scope, mapped, ",")
    preferred = fold_case(rest[0]) if isinstance(rest[0], str) else None
    chosen = [group for group in groups if fold_case(group) == preferred] or groups
    return chosen[0] if chosen else default


@function("userHome", 1, 2)
def user_home(user: Operand, default: Operand = "") -> Operand:
    """Accounts are not looked up, as in HTCondor by default: a slow directory would stall us."""
    if isinstance(default, str) and default:
        return default
    return UNDEFINED if isinstance(user, str) or user is UNDEFINED else ERROR
