"""Read and write files in S3 through botocore, which the agent has too."""

from __future__ import annotations

from typing import Any

from kubewright.clouds.aws.api import Aws
from kubewright.store.blobs import Blob

_LOST_THE_RACE = ("PreconditionFailed", "ConditionalRequestConflict")


class Bucket:
    def __init__(self, aws: Aws, url: str) -> None:
        self._aws = aws
        self._bucket, _, directory = url.removeprefix("s3://").partition("/")
        self._root = f"{directory}/"

    def read(self, path: str) -> Blob | None:
        found = self._aws.call("s3", "get_object", ignore=["NoSuchKey"], **self._at(path))
        return Blob(found["Body"].read(), found["ETag"]) if found else None

    def write(self, path: str, content: bytes) -> None:
        self._aws.call("s3", "put_object", Body=content, **self._at(path))

    def create(self, path: str, content: bytes) -> bool:
        return self._put_if(path, content, IfNoneMatch="*")

    def replace(self, path: str, content: bytes, seen: Blob) -> bool:
        return self._put_if(path, content, IfMatch=seen.version)

    def remove(self, path: str) -> None:
        self._aws.call("s3", "delete_object", **self._at(path))

    def files(self, directory: str) -> list[str]:
        found = self._list("Contents", Prefix=f"{self._root}{directory}/")
        return sorted(each["Key"].removeprefix(self._root) for each in found)

    def directories(self) -> list[str]:
        found = self._list("CommonPrefixes", Prefix=self._root, Delimiter="/")
        return sorted(each["Prefix"].removeprefix(self._root)[:-1] for each in found)

    def _put_if(self, path: str, content: bytes, **condition: str) -> bool:
        given = {"Body": content, **self._at(path), **condition}
        return bool(self._aws.call("s3", "put_object", ignore=_LOST_THE_RACE, **given))

    def _list(self, key: str, **narrowed: str) -> list[dict[str, str]]:
        return self._aws.pages("s3", "list_objects_v2", key, Bucket=self._bucket, **narrowed)

    def _at(self, path: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": self._root + path}
