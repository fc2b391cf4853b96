"""Class labels, which TFLite's metadata tools keep in a zip archive appended to the flatbuffer."""

import io

MAX_BYTES = 2**24
END_OF_ARCHIVE = b"PK\x05\x06"
END_RECORD_BYTES = 22


def read_labels(data: bytes) -> str | None:
    """One label a line; None unless the archive holds exactly one sound file with "label" in its name."""
    if not data[-END_RECORD_BYTES:].startswith(END_OF_ARCHIVE):
        return None
    import zipfile  # few models have an archive

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            (member,) = (info for info in archive.infolist() if "label" in info.filename.lower())
            if member.file_size > MAX_BYTES:
                return None
            return archive.read(member).decode("utf-8-sig").replace("\r\n", "\n").removesuffix("\n")
    except Exception:  # the model runs without labels, and zipfile fails in many ways
        return None
