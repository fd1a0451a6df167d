"""Where a programme's packets lie: a folder, or an S3-compatible bucket."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from funduscope.errors import PeerError, RefusedError, UnreachableError, one_line
from funduscope.locale import _


class Place:
    def __init__(self, address: str) -> None:
        self._address = address
        self._store: LocalStore | S3Store
        with self._explained():
            if address.lower().startswith("s3://"):
                self._store = _bucket(address)
            elif Path(address).is_dir():
                self._store = LocalStore(Path(address).absolute())
            else:
                line = _("{folder}: it is not there; is its disk in?")
                raise UnreachableError(line.format(folder=address))

    def sizes(self, folder: str) -> dict[str, int]:
        """What a computer adds of its own, such as `._` files, is no packet."""
        with self._explained():
            found = self._store.list_with_delimiter(folder)["objects"]
        packets = (each for each in found if each["path"].endswith(".age"))
        return {each["path"]: each["size"] for each in packets if "/." not in each["path"]}

    def read(self, path: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            return bytes(self._store.get(path).bytes())
        return None

    def write(self, path: str, data: bytes) -> None:
        with self._explained():
            self._store.put(path, data)

    def delete(self, path: str) -> None:
        with self._explained(), suppress(FileNotFoundError):
            self._store.delete(path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            kind = UnreachableError if "error sending request" in str(error) else PeerError
            raise kind(f"{self._address}: {one_line(error)[:300]}") from error


def _bucket(address: str) -> S3Store:
    """With no keys, the library would ask a cloud's metadata service, which nobody has named."""
    if not (os.environ.get("AWS_ACCESS_KEY_ID") and os.environ.get("AWS_SECRET_ACCESS_KEY")):
        raise RefusedError(
            f"{address}: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and for a server that "
            "is not Amazon's, AWS_ENDPOINT_URL"
        )
    return S3Store.from_url(
        address,
        client_options={"allow_http": True, "timeout": timedelta(hours=1)},  # packets are sealed
        retry_config={"max_retries": 2},
    )
