"""Bazel's remote cache. Bazel exits 0 when it is down, so it is tried first."""

import socket
from urllib.parse import urlsplit

from workbench.base.checks import Check, ok, warning
from workbench.base.errors import BadInput
from workbench.base.redaction import without_credentials
from workbench.base.settings import SHELL_SAFE, Home

_PORTS = {"http": 80, "https": 443, "grpc": 80, "grpcs": 443}


def remote_cache_options(home: Home, checks: list[Check], *, try_it: bool) -> list[str]:
    settings = home.settings
    if not (url := settings.remote_cache.rstrip("/")):
        return []
    shown = without_credentials(url)
    try:
        parts = urlsplit(url)
        address = (parts.hostname, parts.port or _PORTS[parts.scheme])
    except (ValueError, KeyError):
        address = (None, 0)
    if address[0] is None or not SHELL_SAFE.fullmatch(url):
        fix = "Write it like http://cache.example:8080/cache, and keep a login in ~/.netrc."
        raise BadInput(f"{home.settings_file}: remote_cache can't be '{shown}'.", fix)
    try:
        if try_it:
            socket.create_connection((address[0], address[1]), timeout=3).close()
    except OSError as error:
        message = f"The remote cache {shown} is down ({error.strerror or error}), so this build goes without it."
        checks.append(warning("remote-cache", message, "Start it, or correct remote_cache in the settings"))
        return []
    checks.append(ok("remote-cache", f"Bazel {'reads' if settings.remote_cache_read_only else 'shares'} {shown}."))
    return [f"--remote_cache={url}", *["--remote_upload_local_results=false"] * settings.remote_cache_read_only]
