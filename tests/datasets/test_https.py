"""Every data set comes over HTTPS, from the first request to the last."""

import csv
import http.server
import ssl
import threading
from importlib.resources import files
from ipaddress import ip_address

import pytest
from cryptography import x509

from torch_geometric_fair import datasets
from torch_geometric_fair.datasets.ogb_folder import catalogue_entry, import_ogb
from torch_geometric_fair.io.storage.credentials import make_credentials
from torch_geometric_fair.io.storage.download import download
from torch_geometric_fair.utils.errors import InputError


def test_each_address_is_https():
    urls = [kind._url for kind in vars(datasets).values() if hasattr(kind, "_url")]
    for task in ("nodeproppred", "linkproppred"):
        with files(import_ogb(task)).joinpath("master.csv").open() as file:
            urls += [catalogue_entry(task, name)["url"] for name in next(csv.reader(file))[1:]]
    assert len(urls) > 20
    assert [url for url in urls if not url.startswith("https://")] == []


class Redirecting(http.server.BaseHTTPRequestHandler):
    """Sends the caller to the address after the first question mark, if there is one."""

    def do_GET(self):
        target = self.path.partition("?")[2]
        self.send_response(302 if target else 200)
        self.send_header("Location", target)
        self.send_header("Content-Length", "4")
        self.end_headers()
        self.wfile.write(b"data")


@pytest.fixture
def secure(write, monkeypatch):
    """An HTTPS server on loopback, whose certificate is in ``site.crt``."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with monkeypatch.context() as patch:
        patch.setattr(x509, "DNSName", lambda _: x509.IPAddress(ip_address("127.0.0.1")))
        own = make_credentials("site", days=1)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(write("site.crt", own.certificate), write("site.key", own.key))
    with http.server.HTTPServer(("127.0.0.1", 0), Redirecting) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_unknown_certificate_is_refused(secure, tmp_path):
    with pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"):
        download(secure, tmp_path / "file")


def test_a_redirect_is_followed_only_to_https(secure, publisher, write, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "site.crt"))
    download(f"{secure}/?{secure}/file", tmp_path / "file")
    assert (tmp_path / "file").read_text() == "data"
    write("site/file", "forged")
    with pytest.raises(InputError, match=r"redirects to http://127\.0\.0\.1"):
        download(f"{secure}/?{secure}/?{publisher}/file", tmp_path / "file")
    assert (tmp_path / "file").read_text() == "data"
