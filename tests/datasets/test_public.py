import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import ebrec_pyg as eb
from ebrec_pyg.datasets import public
from ebrec_pyg.errors import DownloadError

# The ids are those that `git hash-object` prints.
FILES = {
    "Toy_data_size.txt": (b"2\t2\t2\n", "5782593a4550a98f952de2130a948e7ebb0a1ae8"),
    "user_bundle_train.txt": (b"0\t0\n", "d05b1f927f4be600faf4470aca7d27c46700c21b"),
    "user_bundle_test.txt": (b"0\t1\n", "b64afd87dbda3e27f0a83695ed164a54718c14d9"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content, _ = FILES[self.path.rpartition("/")[2]]
        fault = self.server.fault if "test" in self.path else None
        content = b"<html>Sign in</html>" if fault == "html" else content
        self.send_response(409 if fault == "status" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:2] if fault == "half" else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(public, "URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(
            public, "GIT_BLOB_IDS", {"Toy": {name: blob for name, (_, blob) in FILES.items()}}
        )
        yield server
        server.shutdown()


@pytest.mark.parametrize("fault", ["status", "html", "half"])
def test_a_bad_download_caches_nothing_and_a_retry_works(server, tmp_path, fault):
    server.fault = fault
    with pytest.raises(DownloadError, match=f"in {tmp_path / 'Toy'} by hand"):
        eb.datasets.load("toy", tmp_path)
    assert not list(tmp_path.iterdir())
    server.fault = None
    assert eb.datasets.load("toy", tmp_path).test.to_numpy().tolist() == [[0, 1]]
    server.fault = fault
    assert eb.datasets.fetch("toy", tmp_path) == tmp_path / "Toy"


def test_an_unknown_name_lists_the_known():
    with pytest.raises(eb.InputError, match="Youshu, NetEase, iFashion"):
        eb.datasets.locate("Steam")


def test_the_checksums_are_those_of_the_real_files(real_data, monkeypatch, tmp_path):
    monkeypatch.setattr(public, "URL", real_data("Youshu").resolve().parent.as_uri())
    split = eb.datasets.load("youshu", tmp_path)
    assert (len(split.valid), len(split.test)) == (5189, 9746)
