"""A store's files in S3, Google Cloud Storage or Azure Blob Storage."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import AzureStore, GCSStore, S3Store

from kubewright.clock import Clock
from kubewright.errors import KubewrightError
from kubewright.store.blobs import Blob
from kubewright.store.bucket_errors import explain, is_missing_bucket, is_wrong_region
from kubewright.store.logins import azure_login, google_login
from kubewright.store.pacing import WritePacer
from kubewright.store.s3_settings import bucket_region, s3_endpoint, s3_settings

if TYPE_CHECKING:
    from obstore import PutMode
    from obstore.store import ClientConfig, RetryConfig

# obstore's default keeps trying for three minutes, which outlasts a lease and a user's patience.
RETRIES: RetryConfig = {
    "max_retries": 4,
    "retry_timeout": timedelta(seconds=15),
    "backoff": {
        "init_backoff": timedelta(milliseconds=100),
        "max_backoff": timedelta(seconds=2),
        "base": 2,
    },
}
# Another process may just have written the object, and Google then refuses for a second.
_GOOGLE_RETRIES: RetryConfig = RETRIES | {
    "backoff": {
        "init_backoff": timedelta(seconds=1),
        "max_backoff": timedelta(seconds=4),
        "base": 2,
    }
}
_NEEDS = {
    "az": " An az:// store needs AZURE_STORAGE_ACCOUNT_NAME.",
    "gs": " Federated and impersonated credentials need the extra gke.",
}
# One command opens its store several times.
_GOOGLE_PACER = WritePacer(Clock())
_Result = TypeVar("_Result")


class BucketBlobs:
    def __init__(self, url: str) -> None:
        self._url = url
        try:
            self._store = _connect(url)
        except BaseError as error:
            # Nothing was sent yet: this names the setting that is missing or wrong.
            raise KubewrightError(
                f"Cannot open the state store {url}: {str(error).splitlines()[0]}",
                fix="Check the cloud's variables in the environment." + _NEEDS.get(url[:2], ""),
            ) from None

    def read(self, path: str) -> Blob | None:
        def get() -> Blob:
            found = self._store.get(path)
            # Google compares the version, the others the tag. obstore refuses a None for either.
            validators = {"e_tag": found.meta["e_tag"], "version": found.meta["version"]}
            version = {name: value for name, value in validators.items() if value}
            return Blob(bytes(found.bytes()), version)

        with suppress(FileNotFoundError):
            return self._call(get, may_be_missing=True)
        return None

    def write(self, path: str, content: bytes) -> None:
        with self._writing(path):
            self._call(lambda: self._store.put(path, content, use_multipart=False))

    def create(self, path: str, content: bytes) -> bool:
        return self._put_if(path, content, "create")

    def replace(self, path: str, content: bytes, seen: Blob) -> bool:
        return self._put_if(path, content, seen.version)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError), self._writing(path):
            self._call(lambda: self._store.delete(path), may_be_missing=True)

    def files(self, directory: str) -> list[str]:
        found = self._call(lambda: self._store.list(directory).collect())
        return sorted(file["path"] for file in found)

    def directories(self) -> list[str]:
        return sorted(self._call(lambda: self._store.list_with_delimiter())["common_prefixes"])

    def _put_if(self, path: str, content: bytes, mode: PutMode) -> bool:
        def put() -> bool:
            with suppress(AlreadyExistsError, PreconditionError):
                self._store.put(path, content, mode=mode, use_multipart=False)
                return True
            return False

        with self._writing(path):
            return self._call(put)

    def _writing(self, path: str) -> AbstractContextManager[None]:
        is_google = self._url.startswith("gs://")
        return _GOOGLE_PACER.writing(f"{self._url}/{path}") if is_google else nullcontext()

    def _call(self, request: Callable[[], _Result], *, may_be_missing: bool = False) -> _Result:
        try:
            try:
                return request()
            except BaseError as error:
                if not (is_wrong_region(error) and (region := bucket_region(self._url))):
                    raise
                self._store = _connect(self._url, region)
                return request()
        except (BaseError, FileNotFoundError) as error:
            if (
                may_be_missing
                and isinstance(error, FileNotFoundError)
                and not is_missing_bucket(error)
            ):
                raise
            raise explain(error, self._url) from None


def _connect(url: str, region: str = "") -> S3Store | GCSStore | AzureStore:
    scheme, _, rest = url.partition("://")
    bucket, _, path = rest.partition("/")
    prefix = path or None
    if scheme == "gs":
        return GCSStore(
            bucket, prefix=prefix, retry_config=_GOOGLE_RETRIES, credential_provider=google_login()
        )
    if scheme == "az":
        return AzureStore(
            bucket, prefix=prefix, retry_config=RETRIES, credential_provider=azure_login()
        )
    config, provider = s3_settings()
    if region:
        config["region"] = region
    options: ClientConfig = {"allow_http": s3_endpoint().startswith("http://")}
    return S3Store(
        bucket,
        prefix=prefix,
        config=config,
        client_options=options,
        retry_config=RETRIES,
        credential_provider=provider,
    )
