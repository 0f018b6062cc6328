"""Tell the YAML reader how strict to be. Importing this does not load the reader."""

from enum import Enum, auto


class Origin(Enum):
    """Where the text comes from, which decides what a repeated key means."""

    USER = auto()
    """A user's file. No key may be repeated."""
    CHART = auto()
    """A chart's output. Real charts repeat labels, so only two objects run together are refused."""
    ACCEPTED = auto()
    """What Helm has accepted already, such as a release. The last of two keys wins."""
