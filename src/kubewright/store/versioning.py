"""Tell how to expire the old versions that a bucket keeps of what has since been encrypted."""

from __future__ import annotations

import json
from urllib.parse import urlsplit

_DAYS = 7


def advice_on_old_versions(url: str) -> str:
    """Return the lifecycle rule for this directory, or nothing for a directory on a disk."""
    scheme, bucket, path = urlsplit(url)[:3]
    prefix = f"{path.strip('/')}/"
    rule: object
    if scheme == "s3":
        rule = {
            "ID": "expire-noncurrent-versions",
            "Status": "Enabled",
            "Filter": {"Prefix": prefix},
            "NoncurrentVersionExpiration": {"NoncurrentDays": _DAYS},
        }
    elif scheme == "gs":
        condition = {"daysSinceNoncurrentTime": _DAYS, "matchesPrefix": [prefix]}
        rule = {"action": {"type": "Delete"}, "condition": condition}
    elif scheme == "az":
        definition = {
            "filters": {"blobTypes": ["blockBlob"], "prefixMatch": [f"{bucket}/{prefix}"]},
            "actions": {"version": {"delete": {"daysAfterCreationGreaterThan": _DAYS}}},
        }
        rule = {
            "name": "expireVersions",
            "enabled": True,
            "type": "Lifecycle",
            "definition": definition,
        }
    else:
        return ""
    return (
        f"If {bucket} has versioning on, old versions of the files in {prefix} remain there "
        f"unencrypted. Add this to its lifecycle rules to expire them:\n  {json.dumps(rule)}"
    )
