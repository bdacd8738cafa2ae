"""`use ROLE`: which services a machine runs."""

TEMPLATES = {
    "CentralManager": "DAEMON_LIST = $(DAEMON_LIST) COLLECTOR NEGOTIATOR",
    "Submit": "DAEMON_LIST = $(DAEMON_LIST) SCHEDD",
    "Execute": "DAEMON_LIST = $(DAEMON_LIST) STARTD",
    "Personal": """
# A whole pool on one machine, whatever was listed before.
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR STARTD SCHEDD
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = $(CONDOR_HOST):0
""",
    "get_htcondor_central_manager": "use ROLE : CentralManager",
    "get_htcondor_submit": "use ROLE : Submit",
    "get_htcondor_execute": "use ROLE : Execute",
}
