"""S3, and servers that speak its protocol."""

import functools
import os
import threading
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import pyarrow.fs

from engine.errors import StorageError
from engine.storage.stores import ArrowStore

_NO_METADATA = "AWS_EC2_METADATA_DISABLED"
_ATTEMPTS = 5
_ENVIRONMENT_LOCK = threading.Lock()


class SecretInTextError(StorageError):
    """Unlike other errors, it never quotes the SQL."""

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}"


@dataclass(frozen=True)
class Access:
    """How to reach a server. Without keys, the AWS SDK looks for them in its usual places."""

    endpoint: str | None = None
    region: str | None = None
    anonymous: bool = False
    access_key: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    session_token: str | None = field(default=None, repr=False)

    def completed(self) -> Access:
        """With the driver's environment filled in, which a worker may not have."""
        get = os.environ.get
        keys = self.access_key, self.secret_key, self.session_token
        if not self.anonymous and not any(keys):
            keys = get("AWS_ACCESS_KEY_ID"), get("AWS_SECRET_ACCESS_KEY"), get("AWS_SESSION_TOKEN")
        endpoint = self.endpoint or get("AWS_ENDPOINT_URL_S3") or get("AWS_ENDPOINT_URL")
        region = self.region or get("AWS_REGION") or get("AWS_DEFAULT_REGION")
        return Access(endpoint or None, region or None, self.anonymous, *(k or None for k in keys))


class S3Store(ArrowStore):
    prefix = "s3://"

    def __init__(self, access: Access) -> None:
        self._access = access.completed()
        refuse_credentials_in(self._access.endpoint or "")
        self.key = f"s3 {self._access.endpoint}"

    @property
    def filesystem(self) -> Any:
        return _connect(self._access)

    def make_folder(self, path: str) -> None:
        """Objects need no folder."""


def refuse_credentials_in(url: str) -> None:
    """A secret key may hold slashes, so the URL cannot be parsed to find it."""
    before, at, _ = url.split("://", 1)[-1].partition("@")
    if at and ":" in before.partition("/")[0]:
        raise SecretInTextError(
            "a URL must not hold credentials",
            hint="set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass keys to register()",
        )


@functools.lru_cache(maxsize=16)
def _connect(access: Access) -> Any:
    endpoint = access.endpoint
    with _ENVIRONMENT_LOCK:
        # Unless the user says otherwise, a new client must not ask a metadata address for keys.
        chosen = _NO_METADATA in os.environ
        os.environ.setdefault(_NO_METADATA, "true")
        try:
            url = urlsplit(endpoint if "://" in endpoint else f"//{endpoint}") if endpoint else None
            return pyarrow.fs.S3FileSystem(
                access_key=access.access_key,
                secret_key=access.secret_key,
                session_token=access.session_token,
                anonymous=access.anonymous,
                region=access.region,
                scheme=(url and url.scheme) or "https",
                endpoint_override=url and url.netloc + url.path.rstrip("/"),
                retry_strategy=pyarrow.fs.AwsStandardS3RetryStrategy(max_attempts=_ATTEMPTS),
                request_timeout=30,
                connect_timeout=5,
            )
        except (ValueError, TypeError) as error:
            raise StorageError(f"cannot connect to S3: {error}") from None
        finally:
            if not chosen:
                del os.environ[_NO_METADATA]
