"""HTCondor's knobs that Kuntur does not have, and what an admin should know about each family."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Family:
    needed: bool
    """Whether the pool behaves otherwise than the admin asked, for want of these knobs."""
    reason: str
    patterns: str
    """Names, in which `*` stands for anything."""


def _needless(reason: str, patterns: str) -> Family:
    return Family(False, reason, patterns)


def _absent(reason: str, patterns: str) -> Family:
    return Family(True, reason, patterns)


# The first family that matches a name has it.
FAMILIES = (
    _absent(
        "settings come from config.d/*.conf alone, which may say 'include : FILE'",
        "LOCAL_CONFIG_* REQUIRE_LOCAL_CONFIG_FILE USER_CONFIG_FILE ENABLE_*_CONFIG"
        " SETTABLE_ATTRS_* PERSISTENT_CONFIG_DIR RUNTIME_CONFIG_ADMIN",
    ),
    _absent(
        "it admits whoever holds one of the pool's credentials, from any host",
        "ALLOW_READ ALLOW_WRITE ALLOW_ADMINISTRATOR ALLOW_OWNER ALLOW_CONFIG ALLOW_DAEMON"
        " ALLOW_NEGOTIATOR* ALLOW_ADVERTISE* ALLOW_CLIENT ALLOW_READ_* ALLOW_WRITE_* DENY_*"
        " HOSTALLOW_* HOSTDENY_* QUEUE_ALL_USERS_TRUSTED QUEUE_SUPER_USER_MAY_IMPERSONATE",
    ),
    _absent(
        "it never asks DNS for its name; set FULL_HOSTNAME",
        "DEFAULT_DOMAIN_NAME NETWORK_HOSTNAME HOST_ALIAS",
    ),
    _absent("it has no defragmentation service", "DEFRAG_*"),
    _absent("it does not flock to other pools", "FLOCK_* MIN_FLOCK_LEVEL"),
    _absent("it has no DAGMan", "DAGMAN_*"),
    _absent(
        "its job router reaches grid sites itself",
        "GRIDMANAGER_* *_GAHP *_GAHP_* GAHP_* GLITE_* BLAHPD_* CONDORC_* ANNEX_* HPC_ANNEX_*",
    ),
    _absent("it does not set up containers in this way", "DOCKER_* SINGULARITY_* CONTAINER_*"),
    _absent(
        "it has no such universe",
        "JAVA JAVA_* VM_* XEN_* LIBVIRT_* MPI_* OPENMPI_* DEDICATED_SCHEDULER* LOCAL_UNIV*"
        " START_*_UNIVERSE SCHED_UNIV_* MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER",
    ),
    _absent(
        "it sends no mail",
        "MAIL MAIL_FROM SENDMAIL SMTP_SERVER EMAIL_* CONDOR_ADMIN CONDOR_SUPPORT_EMAIL"
        " JOB_DEFAULT_NOTIFICATION *OBITUAR*",
    ),
    _absent(
        "it does not keep users' credentials",
        "CRED_* CREDD_* CREDMON_* LOCAL_CREDMON_* SEC_CREDENTIAL_* *_TOKEN_URL *_AUTHORIZATION_URL",
    ),
    _absent(
        "its startd does not set up or confine jobs in this way",
        "CGROUP_* LVM_* MOUNT_* USER_JOB_WRAPPER JOB_RENICE_INCREMENT STARTER_RLIMIT_*"
        " ASSIGN_CPU_AFFINITY ENFORCE_CPU_AFFINITY USE_PID_NAMESPACES PER_JOB_NAMESPACES"
        " STARTER_JOB_ENVIRONMENT JOB_INHERITS_STARTER_ENVIRONMENT STARTER_ALLOW_RUNAS_OWNER"
        " DEDICATED_EXECUTE_ACCOUNT_REGEXP *_UID_DOMAIN STARTD_ENFORCE_DISK_LIMITS NAMED_CHROOT"
        " ENCRYPT_EXECUTE_DIRECTORY DISABLE_SWAP_FOR_JOB *_JOB_HOOK_KEYWORD",
    ),
    _absent(
        "it does not watch input devices, run benchmarks or put machines to sleep",
        "KBDD_* CONSOLE_DEVICES SLOTS_CONNECTED_TO_* RUNBENCHMARKS BENCHMARKS_* HIBERNATE*"
        " ROOSTER_* *BACKFILL*",
    ),
    _absent(
        "it has one policy for all universes; set the knob without _VANILLA",
        "SUSPEND_VANILLA CONTINUE_VANILLA PREEMPT_VANILLA KILL_VANILLA WANT_*_VANILLA",
    ),
    _absent(
        "it has no such feed; read 'kuntur events' instead",
        "EVENT_LOG* PER_JOB_HISTORY_DIR GANGLIA_* GANGLIAD_* ADSTASH_* CONDOR_VIEW_*"
        " POOL_HISTORY_*",
    ),
    _absent("SUBMIT_ATTRS and STARTD_ATTRS replaced these", "SUBMIT_EXPRS STARTD_EXPRS"),
    _needless(
        "every connection is authenticated with the pool's own keys",
        "SEC_* GSI_* AUTH_SSL_* SSL_* KERBEROS_* SCITOKENS_* TRUST_DOMAIN* CERTIFICATE_MAPFILE*"
        " DELEGATE_* USE_VOMS_ATTRIBUTES FS_*_DIR BOOTSTRAP_SSL_* SECURITY_MODEL",
    ),
    _needless(
        "services log to their standard error, as LOG_LEVEL and LOG_FORMAT say",
        "*_LOG *_DEBUG *_DEBUG_WAIT TRUNC_* LOG_* LOGS_* DEBUG_* *STATISTICS_*",
    ),
    _needless(
        "services find each other through NATS",
        "CONDOR_HOST *COLLECTOR_HOST* NEGOTIATOR_HOST CCB_* *SHARED_PORT* *PORT NETWORK_* NO_DNS"
        " PRIVATE_NETWORK_* BIND_ALL_INTERFACES *_IPV4* *_IPV6* TCP_* *_TCP *_UDP_* *ADDRESS_FILE"
        " *_DAEMON_AD_FILE *_MAX_FILE_DESCRIPTORS COLLECTOR_* DAEMON_SOCKET_DIR"
        " JOB_ROUTER_SCHEDD2_SPOOL",
    ),
    _needless(
        "there is no master, shadow, starter or procd, and no program to locate",
        "MASTER MASTER_* SHADOW SHADOW_* MAX_SHADOW_* STARTER STARTER_LIST STARTER_STD PROCD"
        " *PROCD_* USE_PROCD PREEN PREEN_* STARTD SCHEDD COLLECTOR NEGOTIATOR JOB_ROUTER"
        " DC_DAEMON_LIST RELEASE_DIR BIN SBIN LIB LIBEXEC INCLUDE RUN CONDOR_IDS *_LOCK",
    ),
    _needless(
        "queue and history are kept in JetStream, and a second schedd of one name stands by",
        "LOG LOCK SPOOL HISTORY HISTORY_* *HISTORY_ROTATION* STARTD_HISTORY HAD HAD_* HA_*"
        " REPLICATION* QUEUE_CLEAN_INTERVAL ENABLE_USERLOG_* *VALID_SPOOL_FILES",
    ),
    _needless(
        "work is driven by events, with no cycle or throttle to tune",
        "NEGOTIATOR_*INTERVAL NEGOTIATOR_CYCLE_DELAY NEGOTIATOR_MAX_TIME_* NEGOTIATOR_INFORM_STARTD"
        " NEGOTIATOR_TIMEOUT SCHEDD_*INTERVAL* JOB_START_* JOB_STOP_* JOB_IS_FINISHED_*"
        " MAX_CONCURRENT_*LOADS POLLING_INTERVAL ALIVE_INTERVAL STARTD_SENDS_ALIVES *_PER_CYCLE"
        " *_QUERY_WORKERS STARTER_*UPDATE_INTERVAL CLAIM_PARTITIONABLE_LEFTOVERS"
        " STARTD_CRON_AUTOPUBLISH STARTD_CRON_*JOB_LOAD",
    ),
    _needless("it always reads both syntaxes of routes", "JOB_ROUTER_USE_DEPRECATED_*"),
    _needless("every map that is configured is loaded", "*CLASSAD_USER_MAP_NAMES"),
    _needless(
        "nothing depends on it here",
        "RESERVED_SWAP USE_NFS USE_AFS *CKPT_SERVER* PERIODIC_CHECKPOINT ALLOW_VM_CRUFT"
        " STARTD_HAS_BAD_UTMP IP_ADDRESS TILDE MAX_SLOT_TYPES STARTD_CRON_LOG_NON_ZERO_EXIT",
    ),
    _absent(
        "it has no such setting",
        "NEGOTIATOR_* SCHEDD_* STARTD_* STARTER_* JOB_ROUTER_* SUBMIT_* EXTENDED_SUBMIT_* SYSTEM_*"
        " CLASSAD_* GROUP_* ACCOUNTING_* ACCOUNTANT_* *_PRIO_FACTOR SLOT_TYPE_* ENABLE_*"
        " ALLOW_* CONSUMPTION_* ABSENT_* *TRANSFER_* *CHIRP* SSH* *_VANILLA GPU_* MAX_NUM_CPUS"
        " COUNT_HYPERTHREAD_CPUS DAEMON_SHUTDOWN* SHUTDOWN_FAST_TIMEOUT KILLING_TIMEOUT"
        " JOB_*_PERMISSIONS SECURE_JOB_ATTRS MUST_MODIFY_REQUEST_EXPRS NO_JOB_NETWORKING",
    ),
)

_MATCHERS = [
    (re.compile("|".join(family.patterns.replace("*", ".*").split()), re.IGNORECASE), family)
    for family in FAMILIES
]
NAMED_IN_FULL = {name for f in FAMILIES for name in f.patterns.split() if "*" not in name}


def find_family(name: str) -> Family | None:
    return next((family for matcher, family in _MATCHERS if matcher.fullmatch(name)), None)
