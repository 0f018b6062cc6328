"""Answer kubectl's exec plugin call, without loading the command line's parser."""

import json
import sys

from kubewright.cli import INTERRUPTED
from kubewright.errors import KubewrightError
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.use_cases.access import credential
from kubewright.store.state import open_state


def answer_kubectl(state: str, name: str) -> int:
    try:
        found = credential(Context(open_state(state)), name)
    except KeyboardInterrupt:
        return INTERRUPTED
    except (KubewrightError, OSError) as error:
        from kubewright.cli.ui.output import explain

        explain(error)
        return 1
    sys.stdout.write(json.dumps(found, indent=2) + "\n")
    return 0
