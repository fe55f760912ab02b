"""Which certificates a client trusts."""

import ssl

import pytest

from bot import http


@pytest.mark.parametrize("url", ["https://example.test", "HTTPS://example.test", http.ANY_URL])
def test_a_secure_address_is_checked_against_the_usual_certificates(url):
    context = http.tls(url)
    assert context is http.tls()
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)


def test_a_plain_address_loads_no_certificates_and_would_trust_nobody():
    context = http.tls("http://127.0.0.1:11434/v1")
    assert context is not http.tls()
    assert context.cert_store_stats()["x509"] == 0
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
