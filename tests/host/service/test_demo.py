"""The demo's live map, which it serves only to someone at a terminal."""

import re
from urllib.request import ProxyHandler, build_opener

from sparsemote.service.demo import serve_map


def test_the_map_is_served_on_this_computer_until_ctrl_c_and_leaves_no_files(tmp_path, monkeypatch):
    def visit_and_stop(news):
        if url := re.search(r"http://127\.0\.0\.1:\d+/", news):
            pages.append(build_opener(ProxyHandler({})).open(url[0]).read().decode())
        elif pages:
            raise KeyboardInterrupt

    pages = []
    monkeypatch.chdir(tmp_path)
    serve_map(visit_and_stop)
    assert "<h1>lora-thirty</h1>" in pages[0]
    assert list(tmp_path.iterdir()) == []
