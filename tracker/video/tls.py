"""Checking a camera's certificate. FFmpeg's wheels do not know where the system keeps its roots."""

import os
import socket
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tracker.video.address import Address
from tracker.video.options import SourceOptions
from tracker.video.source import SourceError

PORTS = {"rtsps": 322, "https": 443}
BUNDLES = "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"
UNTRUSTED_WAIT = 10.0
HOW_TO_TRUST = (
    "to trust the camera's own, save it with "
    "`openssl s_client -connect HOST:PORT </dev/null | openssl x509 >camera.pem`"
    ' and set certificate = "camera.pem" (or --certificate), or give its issuer as ca_file'
)


def trusted_file(options: SourceOptions) -> str:
    # A Python that was built elsewhere may look for the roots where this system has none.
    system = (path for path in (ssl.get_default_verify_paths().cafile, *BUNDLES) if path and Path(path).is_file())
    return str(options.certificate or options.ca_file or next(system, os.devnull))


def context(options: SourceOptions) -> ssl.SSLContext:
    """The same checks for Python's own connections."""
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    made.check_hostname = not options.certificate
    made.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if (trusted := trusted_file(options)) != os.devnull:
            made.load_verify_locations(trusted)
    except OSError:
        raise SourceError(f"{trusted}: is missing, or holds no certificate in PEM format") from None
    return made


def verify(address: Address, options: SourceOptions) -> dict[str, Any]:
    """Shake hands and send nothing, since FFmpeg never says why it refuses a certificate. Returns the certificate."""
    url, checks = urlsplit(address.target), context(options)
    try:
        with (
            socket.create_connection((url.hostname, url.port or PORTS[url.scheme]), options.timeout) as plain,
            checks.wrap_socket(plain, server_hostname=url.hostname) as secured,
        ):
            pinned = options.certificate and Path(options.certificate).read_text(errors="replace")
            shown = ssl.DER_cert_to_PEM_cert(secured.getpeercert(binary_form=True) or b"")
            if pinned and "".join(shown.split()) not in "".join(pinned.split()):
                raise SourceError(f"{address.label}: its certificate is not the one in {options.certificate}")
            return dict(secured.getpeercert() or {})
    except ssl.SSLCertVerificationError as error:
        cause = f"its certificate is not trusted ({error.verify_message.partition(',')[0]}); {HOW_TO_TRUST}"
        raise SourceError(f"{address.label}: {cause}", UNTRUSTED_WAIT) from None
    except ssl.SSLError:
        raise SourceError(
            f"{address.label}: does not speak TLS on this port, or only a version that is unsafe"
        ) from None


def ffmpeg_options(address: Address, options: SourceOptions) -> dict[str, str]:
    """They are given for plain URLs too, which may be redirected."""
    checks = {"tls_verify": "1", "ca_file": trusted_file(options)}
    if address.secure and options.certificate:  # the name in a camera's own certificate is seldom its address
        certificate = verify(address, options)
        names = [name for _, name in certificate.get("subjectAltName", ())]
        names += [value for part in certificate["subject"] for key, value in part if key == "commonName"]
        checks["verifyhost"] = names[0] if names else ""
    return checks
