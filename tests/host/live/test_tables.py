"""What users do to the tables."""

import pytest

from sparsemote.live.state import State
from tests.support.table_edits import EDITS, hold_open


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_kept_and_costs_no_reading(field, edit, stopped):
    path = field.folder / "readings.csv"
    before = path.read_bytes()
    path.write_bytes(edited := EDITS[edit](before))
    if stopped:
        field.kill_sink()
        field.start_sink()
    field.run(2)
    field.assert_whole()
    assert path.read_bytes().startswith(before)
    assert [copy.read_bytes() for copy in (field.folder / "edited").iterdir()] == [edited]
    assert len(field.news) == len(field.said("readings-1.csv")) == 1


def test_a_deleted_table_comes_back_and_one_that_was_saved_unchanged_is_no_news(field):
    before = (field.folder / "status.csv").read_bytes()
    (field.folder / "status.csv").unlink()
    (field.folder / "std.csv").write_bytes((field.folder / "std.csv").read_bytes())
    field.run(1)
    field.assert_whole()
    assert (field.folder / "status.csv").read_bytes().startswith(before)
    assert len(field.news) == len(field.said("status.csv was gone")) == 1


def test_rows_wait_while_a_table_is_held_open(field):
    path = field.folder / "readings.csv"
    before = path.read_bytes()
    with hold_open(path):
        field.run(2)
        assert len(field.said("Cannot write")) == 1
        field.kill_sink()
        field.start_sink()
        field.run(1)
    assert path.read_bytes() == before
    field.run(1)
    field.assert_whole()
    assert field.said("up to date again")


def test_a_round_reads_no_earlier_round(field, monkeypatch):
    """Or the work of a year would grow with its square."""
    read, rounds = [], State.rounds
    field.kill_sink()
    field.start_sink()
    monkeypatch.setattr(State, "rounds", lambda *arguments: (read.append(r) or r for r in rounds(*arguments)))
    field.run(1)
    assert len(read) == 5  # the new one, for each table


def test_a_node_named_like_a_formula_is_written_as_text(make_field, tmp_path):
    (tmp_path / "nodes.csv").write_text('id,x,y\n=1+1,0,1\n"a,b",1,0\nc,1,1\nd,2,2\ne,3,3\n')
    field = make_field({"network.positions": tmp_path / "nodes.csv"})
    field.start_sink()
    assert (field.folder / "readings.csv").read_text() == 'time,\'=1+1,"a,b",c,d,e\n'
