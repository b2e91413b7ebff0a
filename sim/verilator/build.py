"""Cached compilation of a design and a C++ main program with Verilator."""

import contextlib
import logging
import os
import platform
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...core.progress import report_progress
from ...hdl import Design
from ...tools.cache import (
    build_cached_entry,
    compute_content_key,
    create_workspace,
    get_cache_root,
    is_entry_complete,
    write_files,
)
from ...tools.process import get_cpu_count, run_tool
from ...tools.simulators import require_simulator

_PROGRAM_NAME = "core"
# One copy of the code for all the lanes compiles faster, and fits the processor's caches.
_NO_INLINE_CONFIG = '`verilator_config\nno_inline -module "*_popcount*"\n'

_log = logging.getLogger(__name__)


def _get_cpu_features() -> str:
    """Return the CPU features for the cache key.

    `-march=native` depends on them, and a home directory may be shared between machines.
    """
    with contextlib.suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return next(line for line in lines if line.startswith(("flags", "Features")))
    return platform.node()


def _save_runtime_objects(object_directory: Path, runtime_directory: Path) -> None:
    """Cache Verilator's runtime objects, which take longer to compile than a small design."""
    for path in object_directory.glob("verilated*.o"):
        shutil.copy(path, runtime_directory)


def _restore_runtime_objects(runtime_directory: Path, object_directory: Path) -> None:
    """Create `object_directory`, and copy any cached runtime objects into it."""
    object_directory.mkdir()
    # The objects must be newer than the makefile, which Verilator has not yet written.
    future_time = time.time() + 86400
    for path in runtime_directory.glob("*.o") if is_entry_complete(runtime_directory) else ():
        os.utime(shutil.copy(path, object_directory), (future_time, future_time))


def compile_program(
    design: Design,
    extra_files: Mapping[str, str],
    extra_options: Sequence[str],
    *,
    links: Mapping[str, Path] | None = None,
) -> Path:
    """Compile a design to an executable, or find it in the cache.

    Memory images are read at run time, so designs that differ only in those share an executable.

    Args:
        design: The Verilog, which becomes the C++ class `Vtop`.
        extra_files: The C++ sources and Verilator configuration files, by name.
        extra_options: Additional Verilator options.
        links: Directories to link into the build directory under short names, because `make` cannot
            handle every path.

    Returns:
        The path of the executable in the cache.

    Raises:
        CheckError: The compilation fails.
    """
    verilator = require_simulator("verilator")
    sources = dict.fromkeys(design.sources, "") | design.select_files(".v", ".sv", ".vh", ".svh")
    files = {"shared.vlt": _NO_INLINE_CONFIG, **extra_files, **sources}
    native_flag = " -march=native" if platform.machine() == "x86_64" else ""
    options = [
        *("--cc", "--exe", "--build", "--prefix", "Vtop", "--top-module", design.top),
        *("-O3", "--x-assign", "fast", "--x-initial", "unique", "-Wno-fatal", "-Wno-lint"),
        # Loops over a wide vector's words vectorise; unrolled statements do not.
        *("--expand-limit", "4", "-CFLAGS", f"-fno-stack-protector{native_flag}"),
        *("--no-timing", "-o", _PROGRAM_NAME, *extra_options),
    ]
    # The bundled GCC's libraries are newer than the system's. Clang on macOS rejects these options.
    if verilator.bundled and sys.platform == "linux":
        options += ["-LDFLAGS", "-static-libstdc++ -static-libgcc"]

    runtime_inputs: list[object] = [option for option in options if option != design.top]
    runtime_inputs += [os.environ.get(name) for name in ("CXX", "CXXFLAGS", "CPPFLAGS")]
    if compiler := shutil.which("c++", path=verilator.environment.get("PATH")):
        runtime_inputs.append(Path(compiler).stat().st_mtime)
    runtime_directory = (
        get_cache_root()
        / "runtimes"
        / compute_content_key(runtime_inputs, verilator.version, _get_cpu_features())
    )

    def build_program(entry: Path) -> None:
        _log.info("Compiling %s with Verilator %s", design.top, verilator.version)
        with create_workspace("verilator") as directory, report_progress(f"Compiling {design.top}"):
            write_files(directory, files)
            for name, target in (links or {}).items():
                (directory / name).symlink_to(target)
            _restore_runtime_objects(runtime_directory, directory / "obj_dir")
            command = [verilator.program, *options, "-j", str(get_cpu_count())]
            command += [f"./{name}" for name in files if not name.endswith("h")]
            run_tool(
                "Verilator",
                command,
                cwd=directory,
                log=directory / "log",
                env=verilator.environment,
            )
            shutil.move(directory / "obj_dir" / _PROGRAM_NAME, entry)
            build_cached_entry(
                runtime_directory,
                lambda runtime_entry: _save_runtime_objects(directory / "obj_dir", runtime_entry),
            )

    key = compute_content_key(files, options, links, verilator.version, _get_cpu_features())
    return build_cached_entry(get_cache_root() / "programs" / key, build_program) / _PROGRAM_NAME
