"""The one set of certificates that every TLS connection trusts."""

import functools
import os
import re
import ssl

lazy import certifi

VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")  # OpenSSL's own


@functools.cache
def tls(*, for_http: bool = True) -> ssl.SSLContext:
    """The system's certificates and certifi's, unless the user names their own. Slow to load.

    A handshake for HTTP says so, and a server of another protocol may refuse that.
    """
    context = ssl.create_default_context()
    # Browsers and curl accept a private authority that leaves out optional fields, as many do.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if for_http:
        context.set_alpn_protocols(["http/1.1"])
    if not any(map(os.environ.get, VARIABLES)):
        context.load_verify_locations(certifi.where())
    return context


def tls_for(scheme: str) -> ssl.SSLContext:
    """For a client that wants a context even for plain HTTP, which then loads no certificate."""
    return _trusting_nothing() if scheme in ("http", "ws") else tls()


@functools.cache
def _trusting_nothing() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def with_advice(error: str) -> str:
    """OpenSSL's refusal of a certificate, with what to do about it. Other errors are unchanged."""
    refusal = r"\[SSL: CERTIFICATE_VERIFY_FAILED\] certificate verify failed: (.*?)\.? \(_ssl.*"
    advice = "If your network has its own authority, name that file in SSL_CERT_FILE"
    return re.sub(refusal, rf"the certificate is not trusted (\1). {advice}", error)
