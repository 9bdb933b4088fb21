"""Making a report fit to send to strangers."""

import re
from pathlib import Path

from workbench.base.redaction import HIDDEN, without_secrets

_SECRET_NAME = r"(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|API_?KEY|ACCESS_?KEY|_KEY\b|AUTHORIZATION)\w{0,60}"
_ASSIGNED_SECRET = re.compile(rf"""(?i)({_SECRET_NAME}["']?\s*[=:]\s*["']?(?:Bearer[ :%20]*|Basic )?)[^\s"']+""")


def redact_for_sharing(text: str) -> str:
    """Return `text` without its secrets, without what only looks like one, and without the user's home folder."""
    text = _ASSIGNED_SECRET.sub(rf"\1{HIDDEN}", without_secrets(text))
    return text.replace(f"{Path.home()}/", "~/")
