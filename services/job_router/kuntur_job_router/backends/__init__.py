"""Grid back ends: the ways of reaching a place where jobs run."""
