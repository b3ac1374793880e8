"""How much memory new arrays could take, on the host or on a card."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import array_api_compat as compat
import psutil

from shrinkda._array.backend import on_card
from shrinkda._array.cuda import cupy_sort_is_unsafe

PROCESS = Path("/proc/self")
# By type of file system: the files with a control group's limits and its use, and the prefix of
# the counts in memory.stat that include the groups below it.
CGROUP_FILES = {
    "cgroup2": (("memory.max", "memory.high"), "memory.current", ""),
    "cgroup": (("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_"),
}


def free_bytes(xp: Any, device: Any) -> int:
    """Free memory on a device, counting what its library holds in a pool."""
    if compat.is_cupy_namespace(xp):
        with on_card(device):  # the pool answers for the current card
            free = device.mem_info[0] + sys.modules["cupy"].get_default_memory_pool().free_bytes()
        return int(free // 2 if cupy_sort_is_unsafe() else free)  # so that no sort runs short
    if getattr(device, "type", None) == "cuda":
        cuda = sys.modules["torch"].cuda
        pooled = cuda.memory_reserved(device) - cuda.memory_allocated(device)
        return int(cuda.mem_get_info(device)[0] + pooled)
    return free_host_bytes()


def free_host_bytes() -> int:
    """The machine's free memory, or less if a container or a batch scheduler allows less."""
    memory = psutil.virtual_memory()
    if sys.platform != "linux":
        return int(memory.available)
    return max(0, min([memory.available, *_room_in_ulimits(), *_room_in_cgroups(memory.total)]))


def _room_in_ulimits() -> Iterator[int]:
    import resource

    for kind, used in ((resource.RLIMIT_DATA, "data"), (resource.RLIMIT_AS, "vms")):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit - getattr(psutil.Process().memory_info(), used)


def _room_in_cgroups(machine_bytes: int) -> Iterator[int]:
    """What is left under each limit of this process's control group and of those above it."""
    for kind, folder in _memory_cgroups():
        limit_files, usage_file, prefix = CGROUP_FILES[kind]
        texts = [_read(folder / name).strip() for name in limit_files]
        limit = min((int(text) for text in texts if text.isdigit()), default=machine_bytes)
        if limit < machine_bytes:
            counts = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
            # Cached files count as used, but the kernel drops them before it kills anything.
            cache = sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
            yield limit - max(0, int(_read(folder / usage_file) or 0) - cache)


def _memory_cgroups() -> Iterator[tuple[str, Path]]:
    """The type of file system and the folder of each control group that this process is under."""
    groups = {}
    for line in _read(PROCESS / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _read(PROCESS / "mountinfo").splitlines():
        mount, _, system = (part.split() for part in line.partition(" - "))
        kind, options = system[0], system[-1].split(",")
        if kind in groups and (kind == "cgroup2" or "memory" in options):
            # A container sees only its own part of the tree, which starts at `root`.
            root, point, group = mount[3], mount[4], groups[kind]
            inside = group.relative_to(root) if group.is_relative_to(root) else PurePosixPath()
            yield from ((kind, Path(point, level)) for level in (inside, *inside.parents))


def _read(path: Path) -> str:
    """A kernel file's text, which is empty if this system does not offer it."""
    with contextlib.suppress(OSError):
        return path.read_text(errors="surrogateescape")
    return ""
