"""The live page's server and its thinning. tests/host/report/test_live_in_browser.py has the page itself."""

import base64
import json
import socket
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparsemote import InputError, live_sink
from sparsemote.live.events import Source
from sparsemote.live.outputs.page import history
from sparsemote.live.outputs.page.output import Page
from sparsemote.live.outputs.page.server import parse_address
from tests.support.live_field import read_back


@contextmanager
def serving(field):
    page, sink = Page(0), field.sink
    page.open(Source(field.fleet, field.folder, "test", sink.archive, sink.overview.snapshot(), lambda text: None))
    try:
        yield int(page.url.removeprefix("http://127.0.0.1:").strip("/"))
    finally:
        page.close(hurried=False)


def ask(port, path, method="GET", **headers):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


def test_it_answers_only_what_the_page_asks_and_only_by_its_own_name(field):
    with serving(field) as port, socket.create_connection(("127.0.0.1", port)):  # which stalls, and holds up nobody
        assert ask(port, "/", Host="localhost:8080")[0] == 200
        assert ask(port, "/now", Host=f"elsewhere.example:{port}")[0] == 403
        assert [ask(port, path)[0] for path in ("/sink.db", "/../estimates.csv", "/now/")] == [404] * 3
        assert [ask(port, "/now", method)[0] for method in ("POST", "PUT", "DELETE")] == [501] * 3
        for query in ("node=5", "node=-1", "node=0.5", "node=inf", "quantity=1", "from=nan", "to=x"):
            assert ask(port, f"/history?{query}")[0] == 400
        first = json.loads(ask(port, "/now")[1])
        assert first["now"]["number"] == 3
        assert json.loads(ask(port, f"/now?seen={first['version']}")[1])["now"] is None


def test_the_line_of_a_history_breaks_where_the_sink_was_away(field):
    field.kill_sink()
    field.run(6)
    field.start_sink()
    field.run(4)
    with serving(field) as port:
        found = json.loads(ask(port, "/history?node=1")[1])
    times, values = (np.frombuffer(base64.b64decode(found[name]["packed"])) for name in ("x", "estimate"))
    table = read_back(field.folder / "estimates.csv")["2"]
    assert np.delete(times, 3).tolist() == table.index.tolist()
    np.testing.assert_allclose(values, np.insert(table.to_numpy(), 3, np.nan), rtol=1e-8)


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(InputError, match=f"127.0.0.1:{port}: another program uses that port"):
            live_sink("desk-three", out=tmp_path, emulate=True, rounds=1, page=port)


def test_an_address_without_a_host_is_on_loopback():
    texts = ["8080", ":8080", "pi.local:80", "0.0.0.0:1", "[::1]:0"]
    found = [("127.0.0.1", 8080), ("127.0.0.1", 8080), ("pi.local", 80), ("0.0.0.0", 1), ("::1", 0)]
    assert list(map(parse_address, texts)) == found


@given(st.text("01789:.[]a /²", max_size=12))
def test_any_text_is_an_address_or_is_refused_in_words(text):
    try:
        host, port = parse_address(text)
    except InputError as error:
        assert "8080" in str(error)  # noqa: PT017
    else:
        assert host
        assert port == int(text.rpartition(":")[2]) < 65536


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 700), st.floats(0, 1), st.floats(0, 1))
def test_a_thinned_history_keeps_its_extremes_in_memory_that_does_not_grow(seed, count, start, end):
    rng = np.random.default_rng(seed)
    table = np.where(rng.random((count, 2)) < 0.2, np.nan, rng.normal(size=(count, 2)))
    rounds = [SimpleNamespace(estimates=row) for row in table]
    after, until = sorted([round(start * count), round(end * count)])
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"MOST_WHOLE": 20, "_SPANS": 4, "_MOST_BLOCKS": 8}.items():
            patch.setattr(history, name, value)
        thinner = history.History(SimpleNamespace(count=count, rounds=lambda after, until: rounds[after:until]), 2)
        assert thinner.stretch(1, after, until).keeps_extremes == (until - after <= 20)
        sizes = [table.nbytes for table in vars(thinner).values() if isinstance(table, np.ndarray)]
        while thinner.advance():
            pass
        stretch = thinner.stretch(1, after, until)
    assert [table.nbytes for table in vars(thinner).values() if isinstance(table, np.ndarray)] == sizes
    assert stretch.keeps_extremes
    assert len(stretch.numbers) <= 20
    assert set(stretch.numbers) <= set(range(after + 1, until + 1))
    for extreme in (np.fmin, np.fmax):
        shown, whole = (
            extreme.reduce(part, initial=0) for part in (table[stretch.numbers - 1, 1], table[after:until, 1])
        )
        assert shown == whole
