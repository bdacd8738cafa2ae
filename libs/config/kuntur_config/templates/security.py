"""`use SECURITY`: accepted so that files load. A pool always authenticates with its own keys."""

_ALREADY_SO = "# Nothing to set: every connection is authenticated with the pool's keys."

TEMPLATES = {
    "Strong": _ALREADY_SO,
    "With_Authentication": _ALREADY_SO,
    "User_Based": _ALREADY_SO,
    "Recommended": _ALREADY_SO,
    "Recommended_v9_0": _ALREADY_SO,
    "Recommended_v24_0": _ALREADY_SO,
    "get_htcondor_idtokens": _ALREADY_SO,
    "Host_Based": "warning : Kuntur admits by credential, never by host; this line does nothing",
    "FIPS": "warning : Kuntur has no FIPS mode; this line does nothing",
}
