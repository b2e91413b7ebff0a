"""Writing a core to a directory, which may hold other cores and outputs, and reading it back."""

import dataclasses
import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.registry import load_engine_part
from ...golden.model import Model
from ..asic.orfs import generate_asic_files
from .design import Design, build_design, get_top_name
from .manifests import CORE_MANIFEST, SYNTH_MANIFEST, Manifest, read_manifests
from .output_directory import resolve_output_directory, write_output_directory
from .packaging import generate_packaging_files

_SIMULATION_SUFFIXES = (".v", ".sv", ".vh", ".svh", ".hex", ".mem")
_SHARED_NAMES = ("datasheet.md", "registers.md", "orfs")  # every other name starts with the top's

_log = logging.getLogger(__name__)


def _describe_model(model: Model) -> dict[str, Any]:
    """Return the manifest's entries for `model`, as they are after a round trip through JSON."""
    metadata = {
        "model": f"{model.fingerprint:#010x}",
        "settings": model.config.as_dict(),
        "labels": model.labels,
    }
    return json.loads(json.dumps(metadata))


def _get_core_manifests(manifests: Mapping[str, Manifest]) -> dict[str, Manifest]:
    """Return the manifests that `generate` wrote, by the name of the top module."""
    return {
        str(manifest.metadata["top"]): manifest
        for name, manifest in manifests.items()
        if name.endswith(CORE_MANIFEST) and "top" in manifest.metadata
    }


def _choose_manifest_name(directory: Path, top: str) -> str:
    manifests = _get_core_manifests(read_manifests(directory))
    if top in manifests:
        return manifests[top].name
    is_taken = any(manifest.name == CORE_MANIFEST for manifest in manifests.values())
    return f"{top}_{CORE_MANIFEST}" if is_taken else CORE_MANIFEST


def generate(
    model: Model, folder: StrPath, *, prefix: str | None = None, force: bool = False
) -> Design:
    """Write the accelerator for `model` to a directory, replacing only an earlier core of its name.

    If the directory already holds another core, the files that both would have, such as
    `datasheet.md`, get the top module's name as a prefix.

    Args:
        model: The model to generate hardware for.
        folder: The output directory, which is created if it does not exist.
        prefix: The top module's name, and the prefix of every other module, macro and function.
        force: Also replace files that were edited, or that are not from an earlier run.

    Returns:
        The design, with every text file that was written.

    Raises:
        InputError: `prefix` is not a legal identifier, the directory is not writable, or a file
            would be lost and `force` is false.
    """
    directory = resolve_output_directory(folder)
    design = build_design(model, prefix=prefix)
    top, texts = (
        design.top,
        design.files | generate_packaging_files(model, design) | generate_asic_files(design),
    )
    manifest_name = _choose_manifest_name(directory, top)
    if manifest_name != CORE_MANIFEST:
        texts = {
            f"{top}_{name}" if Path(name).parts[0] in _SHARED_NAMES else name: text
            for name, text in texts.items()
        }
        _log.info("%s holds another core, so this one's datasheet is %s_datasheet.md", folder, top)
    images = load_engine_part(model.config.engine, "driver").get_memory_images(model)
    files = {name: text.encode() for name, text in texts.items()}
    files |= {f"{top}_{name}.bin": image for name, image in images.items()}
    metadata = {"top": top, **_describe_model(model)}
    write_output_directory(directory, files, metadata, manifest=manifest_name, force=force)
    return dataclasses.replace(design, files=texts)


def _choose_core(directory: Path, cores: Mapping[str, Manifest], model: Model) -> str:
    """Return the top module of the core in `directory` that was generated for `model`."""
    expected = _describe_model(model)
    similarities = {
        top: [manifest.metadata.get(key) == value for key, value in expected.items()]
        for top, manifest in cores.items()
    }
    candidates = [top for top in sorted(cores) if similarities[top] == max(similarities.values())]
    # Unedited cores of one model differ only in their names, so an edited one is the one to verify.
    edited_tops = [
        top
        for top in candidates
        if not all(
            cores[top].matches_file(directory, name)
            for name in cores[top].hashes
            if name.endswith(_SIMULATION_SUFFIXES) and "/" not in name
        )
    ]
    is_ambiguous = len(edited_tops) > 1 or not all(similarities[candidates[0]])
    if len(candidates) > 1 and is_ambiguous:
        raise InputError(
            f"{directory} holds the cores {', '.join(candidates)}; choose one with --prefix"
        )
    return (edited_tops or candidates)[0]


def read_design(rtl_directory: StrPath, model: Model, prefix: str | None = None) -> Design:
    """Return the Verilog and memory images in `rtl_directory`, including any edits by the user.

    The files of other cores and other commands are omitted.

    Args:
        rtl_directory: A directory that `generate` or `synth` wrote.
        model: The model whose core to read.
        prefix: The top module's name. By default it is that of the core generated for `model`.

    Raises:
        InputError: The directory has no Verilog for the core, or has several candidate cores.
    """
    directory = Path(rtl_directory)
    if not directory.is_dir():
        raise InputError(
            f"{rtl_directory} is not a directory; give one that `hdcgen generate` wrote"
        )
    manifests = read_manifests(directory)
    cores = _get_core_manifests(manifests)
    top = get_top_name(model, prefix or (_choose_core(directory, cores, model) if cores else None))
    # The netlist of `synth` defines the top module too, and is used only if there is no RTL.
    has_rtl = any((directory / f"{top}{suffix}").exists() for suffix in (".v", ".sv"))
    selected_manifest = cores.get(top) if has_rtl else manifests.get(SYNTH_MANIFEST, cores.get(top))
    excluded_names = {name for manifest in manifests.values() for name in manifest.hashes}
    excluded_names -= set(selected_manifest.hashes if selected_manifest else ())
    files = {
        path.name: path.read_text("utf-8-sig", "replace")
        for path in sorted(directory.iterdir())
        if path.suffix in _SIMULATION_SUFFIXES and path.name not in excluded_names
    }
    if not any(name.endswith((".v", ".sv")) for name in files):
        raise InputError(
            f"{rtl_directory} has no .v files for {top}; "
            "give a directory that `hdcgen generate` wrote"
        )
    is_netlist = (directory / SYNTH_MANIFEST).exists() and "netlist.v" not in excluded_names
    return Design(top, files, has_uninitialised_rams=is_netlist)
