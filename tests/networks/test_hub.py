import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.scenes import ROOT

CONTENT = b"from the mirror"


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for header in {"ETag": '"1"', "X-Repo-Commit": "0" * 40, "Content-Length": len(CONTENT)}.items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONTENT)


def test_a_mirror_works_with_timeouts_of_years(tmp_path):
    code = "from networks.hub import download; print(download('some/model', 'config.json').read_text())"
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = dict.fromkeys(("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"), "1500000000")
        settings |= {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        child = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=os.environ | settings, capture_output=True)
        server.shutdown()
    assert child.stdout.strip() == CONTENT, child.stderr
