"""Read SQL from a file or from standard input."""

import sys
from pathlib import Path

from engine.errors import StorageError


def read_text(path: Path | None) -> str:
    """None stands for standard input."""
    try:
        return (path.read_bytes() if path else sys.stdin.buffer.read()).decode("utf-8-sig")
    except OSError as error:
        raise StorageError(f"cannot read {path or 'the input'}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise StorageError(f"{path or 'the input'} is not UTF-8 at byte {error.start}") from None
