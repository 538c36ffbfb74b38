#!/usr/bin/env python3
"""Set up .venv and do a job in it. Needs Python 3.11 or newer and nothing else.

demo [options]    run `sparsemote demo`
test [options]    run every check, then pytest with the options
bench [SEED] [FEATURE ...]
                  time the features beside their peers, which it installs
setup             install what the tests need, MicroPython and other programs included, and stop
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
MICROPYTHON = "micropython=1.29"
OLDEST_MICROPYTHON = (1, 26)
OTHERS_DRIVERS = (  # which check the stand-ins; all that they need is for a Pi
    "LoRaRF",
    *(f"adafruit-circuitpython-{part}" for part in ("sht4x", "sht31d", "bme280", "onewire", "ds18x20")),
)
# What else the tests run: each program's path in its own folder of .venv, and the packages of conda-forge for it.
PROGRAMS = {
    "bin/firefox": ("firefox", "geckodriver", "gtk3", "alsa-lib", "dbus"),  # its package does not ask for its libraries
    "sbin/mosquitto": ("mosquitto",),
}

_INSTALL_FROM_CONDA = """
import asyncio, os, sys, rattler

async def install():
    records = await rattler.solve(["conda-forge"], sys.argv[2:], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, sys.argv[1], show_progress=False)

asyncio.run(install())
os._exit(0)  # rattler's threads can outlive the interpreter's shutdown
"""


def call(program: str, *arguments: str | Path, cwd: Path = ROOT) -> None:
    if status := subprocess.call([BIN / program, *arguments], cwd=cwd):
        sys.exit(status)


def pip_install(*arguments: str | Path) -> None:
    call("python", "-m", "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", *arguments)


def once(name: str, job: Callable[[], None]) -> None:
    """Do the job unless it was done for this checkout and these requirements."""
    requirements = b"".join((ROOT / file).read_bytes() for file in ("pyproject.toml", "constraints.txt"))
    stamp, digest = VENV / f".{name}", hashlib.sha256(bytes(ROOT) + requirements).hexdigest()
    if not (stamp.exists() and stamp.read_text() == digest):
        print(f"Installing {name} into .venv ...", flush=True)
        job()
        stamp.write_text(digest)


def install(name: str, extras: str = "") -> None:
    if not shutil.which("pip", path=BIN):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    once(name, lambda: pip_install("--editable", f".{extras}"))


def has_micropython(oldest: tuple[int, int]) -> bool:
    program = shutil.which("micropython", path=os.pathsep.join([str(BIN), *os.get_exec_path()]))
    probe = f"import sys; assert sys.implementation.version[:2] >= {oldest}"
    return program is not None and subprocess.run([program, "-c", probe], capture_output=True).returncode == 0


def install_program(program: str, *packages: str) -> None:
    name = Path(program).name
    call("python", "-c", _INSTALL_FROM_CONDA, VENV / name, *packages)
    (BIN / name).unlink(missing_ok=True)
    (BIN / name).symlink_to(Path("..", name, program))


def setup() -> None:
    install("the development tools", "[dev]")
    stubs = ("--upgrade", "--target", str(VENV / "typings"), "micropython-rp2-stubs")
    once("MicroPython's stubs", lambda: pip_install(*stubs))
    once("others' drivers", lambda: pip_install("--no-deps", *OTHERS_DRIVERS))
    if os.name == "posix" and not has_micropython(OLDEST_MICROPYTHON):
        print("Installing MicroPython from conda-forge into .venv ...", flush=True)
        install_program("bin/micropython", MICROPYTHON)
    for program, packages in PROGRAMS.items() if sys.platform == "linux" else ():
        once(Path(program).name, partial(install_program, program, *packages))


def test(options: list[str]) -> None:
    setup()
    call("ruff", "check")
    call("ruff", "format", "--check")
    call("mypy")
    call("mypy", "--config-file", "firmware/mypy.ini")
    call("lint-imports", "--no-cache")
    call("python", "tools/subset.py")
    os.environ["OMP_NUM_THREADS"] = "1"  # the processes keep the cores busy
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start many processes, and each would compile again
    workers = min((os.cpu_count() or 1) + 1, 4)  # one more than the cores, as stand-in boards mostly wait
    call("pytest", "--numprocesses", str(workers), "--dist", "worksteal", *options)


def bench(options: list[str]) -> None:
    setup()
    install("the benchmarks' peers", "[bench]")
    os.environ["OMP_NUM_THREADS"] = "1"
    call("python", "-m", "tools.bench.table", *options)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("sparsemote needs Python 3.11 or newer")
    job, options = "".join(sys.argv[1:2]), sys.argv[2:]
    if job == "demo":
        install("sparsemote")
        call("sparsemote", "demo", *options, cwd=Path.cwd())
    elif job == "test":
        test(options)
    elif job == "bench":
        bench(options)
    elif job == "setup":
        setup()
    else:
        print(__doc__)
        sys.exit(0 if job in ("-h", "--help") else 2)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
