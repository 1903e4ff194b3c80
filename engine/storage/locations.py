"""From a path or URL as the user wrote it, to a store and a path in it."""

import os
import posixpath
import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from engine.errors import StorageError, UnsupportedError
from engine.settings.definition import Settings
from engine.settings.storage import S3_ANONYMOUS, S3_ENDPOINT, S3_REGION
from engine.storage.s3 import Access, S3Store, refuse_credentials_in
from engine.storage.stores import LOCAL, Store

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]+)://(.*)", re.DOTALL)


class Location(NamedTuple):
    store: Store
    path: str
    base: str = ""
    """What was put before a relative path to make it absolute. No pattern applies to it."""

    def shown(self, path: str) -> str:
        """A path at or under this one, spelled as the user spelled this one."""
        # A name on disk need not be UTF-8.
        return self.store.prefix + path.removeprefix(self.base).encode(errors="replace").decode()


@dataclass(frozen=True)
class Locator:
    given: Store | None = None
    access: Access = field(default_factory=Access)
    folder: str = field(default_factory=os.getcwd)
    """Where relative paths start."""

    def locate(self, text: str, settings: Settings) -> Location:
        if not text or "\0" in text:
            raise StorageError(f"{text!r} is not a path")
        scheme, path = "file", text
        if url := _URL.fullmatch(text):
            refuse_credentials_in(text)
            scheme, path = url[1].lower(), url[2]
        if self.given:
            return Location(self.given, path.rstrip("/") or "/")
        if scheme in ("s3", "s3a", "s3n"):
            return Location(S3Store(self._access(settings)), path.rstrip("/"))
        if scheme != "file":
            raise UnsupportedError(
                f"{scheme}:// is not supported in a path",
                hint="pass a pyarrow or fsspec file system: register(name, path, filesystem=...)",
            )
        path = os.path.expanduser(path)
        base = "" if posixpath.isabs(path) else posixpath.join(self.folder, "")
        # `..` stays, since it does not undo a symbolic link.
        return Location(LOCAL, re.sub("/+", "/", base + path).rstrip("/") or "/", base)

    def _access(self, settings: Settings) -> Access:
        return replace(
            self.access,
            endpoint=self.access.endpoint or settings[S3_ENDPOINT],
            region=self.access.region or settings[S3_REGION],
            anonymous=self.access.anonymous or settings[S3_ANONYMOUS],
        )
