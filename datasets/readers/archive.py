"""The size limit of the formats that are ZIP archives and are read whole."""

import zipfile
from pathlib import Path

from ...core.errors import InputError

MAX_UNPACKED_BYTES = 1 << 32


def check_unpacked_size(path: Path) -> None:
    """Refuse an archive that declares over `MAX_UNPACKED_BYTES` of content."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        return  # an older spreadsheet format, or a damaged file, which its reader reports
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB; split it")
