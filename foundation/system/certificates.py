"""Loads the certificate authorities that a profile trusts."""

import os
import ssl
from pathlib import Path

from foundation.system.errors import Invalid
from foundation.system.paths import resolve_stored_path


def load_own_authorities(ca_file: str, root: Path, *, with_system: bool = False) -> ssl.SSLContext | None:
    """Return a context that trusts a profile's `ca_file`, or else SSL_CERT_FILE. Return None if neither is set."""
    if not (file := resolve_stored_path(ca_file, root) if ca_file else os.environ.get("SSL_CERT_FILE")):
        return None
    try:
        context = ssl.create_default_context(cafile=None if with_system else file)
        if with_system:
            context.load_verify_locations(file)
    except OSError as error:
        setting = "the profile's `ca_file`" if ca_file else "SSL_CERT_FILE"
        message = f"The certificates in {file} cannot be read: {error}"
        raise Invalid(message, hint=f"Put it back, or correct {setting}.") from None
    return context
