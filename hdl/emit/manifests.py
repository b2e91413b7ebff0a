"""Manifests: JSON files that list the files that a command wrote, with their hashes."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CORE_MANIFEST = "hdcgen.json"
"""The manifest of `generate`. Each further core in a directory has `<top>_hdcgen.json`."""
SYNTH_MANIFEST = "hdcgen-synth.json"
"""The manifest of `synth`. Each other command also has `hdcgen-<name>.json`."""


@dataclass(frozen=True)
class Manifest:
    """The manifest `name`. `hashes` has the SHA-256 of each file, by its relative path."""

    name: str
    hashes: Mapping[str, str]
    metadata: Mapping[str, Any]

    def encode(self) -> bytes:
        """Return the contents of the manifest file."""
        return json.dumps({**self.metadata, "files": self.hashes}, indent=2).encode() + b"\n"

    def matches_file(self, directory: Path, name: str) -> bool:
        """Return whether the file `name` in `directory` is as this manifest recorded it."""
        path = directory / name
        if name not in self.hashes or not path.is_file():
            return False
        return hash_content(path.read_bytes()) == self.hashes[name]


def hash_content(content: bytes) -> str:
    """Return the hash that a manifest records for a file with `content`."""
    return hashlib.sha256(content).hexdigest()


def read_manifests(directory: Path) -> dict[str, Manifest]:
    """Return the manifests in `directory` by name, leaving out any that cannot be parsed."""
    manifests = {}
    for path in filter(Path.is_file, sorted(directory.glob("*hdcgen*.json"))):
        try:
            metadata = dict(json.loads(path.read_bytes()))
            hashes = dict(metadata.pop("files").items())
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue
        # A user's backup copy, such as `hdcgen.old.json`, does not count as a manifest.
        is_core = path.name in (CORE_MANIFEST, f"{metadata.get('top')}_{CORE_MANIFEST}")
        if is_core or ("top" not in metadata and re.fullmatch(r"hdcgen-[a-z]+", path.stem)):
            manifests[path.name] = Manifest(path.name, hashes, metadata)
    return manifests
