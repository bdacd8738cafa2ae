"""What is detected about this machine. Nothing here asks the network."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

_ROOT = Path("/")


def full_hostname(name: str, root: Path = _ROOT) -> str:
    """`name` with its domain, if the hosts file knows one."""
    if "." not in name:
        for line in _read(root / "etc/hosts").splitlines():
            names = line.partition("#")[0].split()[1:]
            for candidate in names:
                if candidate.lower().startswith(f"{name.lower()}."):
                    return candidate
    return name


def cpus(root: Path = _ROOT) -> int:
    """The CPUs of the affinity mask, or the whole ones in a control group's quota if fewer."""
    limits = [len(os.sched_getaffinity(0))]
    for group in _control_groups(root, "cpu"):
        quota = _read(group / "cpu.max").split() or [
            _read(group / "cpu.cfs_quota_us"),
            _read(group / "cpu.cfs_period_us"),
        ]
        if quota[0].isdigit() and quota[-1].isdigit():
            limits.append(max(1, int(quota[0]) // int(quota[-1])))
    return min(limits)


def memory_mib(root: Path = _ROOT) -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _control_groups(root, "memory"):
        limit = _read(group / "memory.max") or _read(group / "memory.limit_in_bytes")
        if limit.isdigit():
            limits.append(int(limit))
    return min(limits) >> 20


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's group and all above it, in cgroup v2 and v1: each may set a limit."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for ancestor in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / ancestor


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _release(field: str) -> str:
    found = re.search(rf'^{field}="?([^"\n]*)', _read(_ROOT / "etc/os-release"), re.MULTILINE)
    return found[1] if found else ""


def _distribution() -> str:
    name = _release("NAME") or "Linux"
    return "RedHat" if name.startswith("Red Hat") else name.split()[0]


def _version() -> tuple[int, int]:
    major, minor, *_ = [*map(int, re.findall("[0-9]+", _release("VERSION_ID"))), 0, 0]
    return major, minor


def _username() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


DETECTORS: dict[str, Callable[[], object]] = {
    "full_hostname": lambda: full_hostname(os.uname().nodename),
    "hostname": lambda: os.uname().nodename.partition(".")[0],
    "arch": lambda: os.uname().machine.replace("x86_64", "X86_64"),
    "opsys": lambda: os.uname().sysname.upper(),
    "opsysname": _distribution,
    "opsyslongname": lambda: f"{_release('NAME')} {_release('VERSION_ID')}".strip(),
    "opsysmajorver": lambda: _version()[0],
    "opsysver": lambda: _version()[0] * 100 + _version()[1],
    "uname_arch": lambda: os.uname().machine,
    "uname_opsys": lambda: os.uname().sysname,
    "detected_cpus": cpus,
    "detected_memory": memory_mib,
    "username": _username,
    "real_uid": os.getuid,
    "real_gid": os.getgid,
    "pid": os.getpid,
    "ppid": os.getppid,
}
