"""Bazel's remote cache. Bazel exits 0 when it is down, so it is tried first."""

import socket
from urllib.parse import urlsplit

from workbench.base.checks import Check, ok, warning
from workbench.base.errors import BadInput
from workbench.base.redaction import without_credentials
from workbench.base.settings import SHELL_SAFE, Home

_DEFAULT_PORTS = {"http": 80, "https": 443, "grpc": 80, "grpcs": 443}
_CONNECT_SECONDS = 3


def remote_cache_options(home: Home, checks: list[Check], *, try_it: bool) -> list[str]:
    """Return Bazel's options for the cache in the settings, and add a check. With `try_it`, a dead one is left out."""
    url = home.settings.remote_cache.rstrip("/")
    if not url:
        return []
    public_url = without_credentials(url)
    address = _host_and_port(url)
    if address is None or not SHELL_SAFE.fullmatch(url):
        fix = "Write it like http://cache.example:8080/cache, and keep a login in ~/.netrc."
        raise BadInput(f"{home.settings_file}: remote_cache can't be '{public_url}'.", fix)
    if try_it and (reason := _connection_error(address)):
        message = f"The remote cache {public_url} is down ({reason}), so this build goes without it."
        checks.append(warning("remote-cache", message, "Start it, or correct remote_cache in the settings"))
        return []
    if home.settings.remote_cache_read_only:
        checks.append(ok("remote-cache", f"Bazel reads {public_url}."))
        return [f"--remote_cache={url}", "--remote_upload_local_results=false"]
    checks.append(ok("remote-cache", f"Bazel shares {public_url}."))
    return [f"--remote_cache={url}"]


def _host_and_port(url: str) -> tuple[str, int] | None:
    try:
        parts = urlsplit(url)
        port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return None
    if parts.hostname is None or port is None:
        return None
    return parts.hostname, port


def _connection_error(address: tuple[str, int]) -> str | None:
    """Return why no connection can be made, or None if one can."""
    try:
        socket.create_connection(address, timeout=_CONNECT_SECONDS).close()
    except OSError as error:
        return error.strerror or str(error)
    except UnicodeError:
        return "that is no host name"
    return None
