"""The sink with its saved state, its books and its outputs. It writes files, and knows no port.

A round is committed three ways: as it begins, before any frame of it leaves; as its readings come; and as it ends.
So a kill loses no reading and no round is used twice. Outputs are fed only what has been committed. Nothing is written
or shown between a frame's stamp and its leaving, with one exception: before a node that watches gets a new band, the
old one is struck from the state, so that no later sink takes the node's silence for the wrong band.
"""

import hashlib
import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.errors import InputError, some
from sparsemote.hardware.power import DAY_S
from sparsemote.live.alarms import Alarms, raised_alarms
from sparsemote.live.archive import Archive
from sparsemote.live.books import NEW_BATTERIES_FILE, Books, read_new_batteries
from sparsemote.live.diagnosis import Diagnosis, empty_batteries
from sparsemote.live.events import Event
from sparsemote.live.fleet import Fleet
from sparsemote.live.health import Health, News
from sparsemote.live.history import MOST_ROUNDS, tracker_history
from sparsemote.live.migration import OLD_FILE, migrate
from sparsemote.live.outputs.tables import Tables, table_columns
from sparsemote.live.overview import new_overview
from sparsemote.live.roll import change_roll, folder_ids, folder_quantities
from sparsemote.live.state import Round, State, date_of
from sparsemote.live.timekeeper import Now, Timekeeper
from sparsemote.sink.compare import Comparison
from sparsemote.sink.sink import SinkRound
from sparsemote.sink.station import SinkStation
from sparsemote.tracking.model import Standing
from sparsemote_node.settings import TICK_MASK

_PAUSE_MS = 60_000  # beyond a period: left alone for longer, as when the computer is suspended, it starts again
_MOST_ROUNDS_AWAY = 1 << 24  # round numbers are finite, so after a longer absence a new session is founded
_FAILED_WAKE = 2  # reports, in charge: a wake and two tries without an answer


class Recorder:
    """It holds the folder until `close`. Call `start`, then `exchange` whenever bytes come or `idle_ms` have passed."""

    def __init__(
        self,
        fleet: Fleet,
        key: bytes,
        folder: Path,
        clock: Callable[[], Now],
        post: Callable[[Event], None],
        random: Callable[[int], bytes] = os.urandom,
    ) -> None:
        self.overview = new_overview(fleet)
        self._fleet, self._clock, self._post, self._random = fleet, clock, post, random
        self._model, self._settings = fleet.deployment.model, fleet.deployment.shared
        self._key = fleet.air_key(key)
        self._network = hashlib.sha256(self._key).hexdigest()[:16]
        self._grain_ms = 1000 if self._settings.period_ms > 2000 else 1  # of the times in the tables
        self._note_path = folder / NEW_BATTERIES_FILE
        self._turn: tuple[int, int] | None = None  # the session's mark and the round that were last noted
        self._idle_ms = 0
        self._outdated = False  # the core was built by a clock that has since been set
        self._diagnosis = Diagnosis()
        self._strangers = 0
        self._remarks: dict[str, str] = {}  # the latest on each subject, which is not made again
        self._news: list[News] = []
        self._alarms: Alarms | None = None  # if the nodes watch
        self._state = State(folder, durable=not fleet.emulated)
        self._tables = Tables(self._state, self._say)
        self.archive = Archive(self._state)
        try:
            self._open_folder(folder)
            self.overview.recall(self.archive, self.archive.count)
        except BaseException:
            self._state.close()
            raise

    def close(self) -> None:
        self._state.close()

    @property
    def station(self) -> SinkStation:
        return self._sink.station

    def start(self, session: tuple[bytes, int] | None = None) -> None:
        """Go on from the last commit, after any pause. `session` replaces the saved one, and has the time since."""
        self.stop()
        self._look()
        if session:
            saved, away_ms = session
            note = {"network": self._network, "saved": saved.hex(), "age_ms": self._time.age_ms - away_ms}
            self._state.notes["session"] = {"elapsed_ms": 0} | self._state.notes["session"] | note
        self._take_new_batteries()
        self._build()

    def stop(self) -> None:
        """It may interrupt anything. A round that is cut short is written if it brought readings, with no estimates."""
        self._state.revert()
        self._alarms = None
        notes = self._state.notes
        self._time, self._books = Timekeeper(**notes["time"]), Books(**notes["books"])
        self._health = Health(notes, self._fleet.ids)
        cut, unknown = notes.pop("open", None), [np.nan] * self._model.samples
        if cut and not np.isnan(cut["readings"]).all():
            self._record(Round(self._date_ms(cut["run_ms"]), cut["selected"], cut["readings"], unknown, unknown))
        else:
            self._publish()

    def exchange(self, heard: bytes = b"", strength_dbm: float | None = None) -> bytes:
        """Tell what the modem put out, a packet at a time if it has packets; return what to write to it at once."""
        if self._clock().steady_ms - self._time.steady_ms > self._settings.period_ms + _PAUSE_MS:
            self.start()
        self._look()
        self._diagnosis.heard_bytes += len(heard)
        sending = self._sink.exchange(self._time.run_ms & TICK_MASK, heard, strength_dbm)
        self._idle_ms = 0 if sending else self._sink.idle_ms
        if self._alarms and self._alarms.note_reports():
            self._note_session()
            self._commit()
        if not (sending or self._sink.station.answering):
            self._keep_up()
        return sending

    def idle_ms(self) -> int:
        """After `exchange`: how long it can be left alone, unless bytes come."""
        return max(0, self._idle_ms - (self._clock().steady_ms - self._time.steady_ms))

    def _open_folder(self, folder: Path) -> None:
        state, ids, nodes = self._state, self._fleet.ids, self._model.nodes
        star = self._fleet.deployment.stations.star is not None
        columns = table_columns(self._fleet)
        several = [each.name for each in self._fleet.quantities] if self._model.parts else []
        if not state.notes and (folder / OLD_FILE).exists():
            migrate(state, self._settings.period_ms)
            self._say(f"The sink now keeps its state in {state.path}, and no longer needs {OLD_FILE}.")
        elif not state.notes:
            if present := [name for name in columns if (folder / name).exists()]:
                raise InputError(f"{folder} holds {present[0]}, but no sink's {state.path.name}: choose another folder")
            now = self._clock()
            state.notes = {"columns": columns, "last_heard": {}, "session": {"network": None, "age_ms": 0}}
            state.notes |= {"emulated": self._fleet.emulated, "quantities": several}
            state.notes["time"] = asdict(Timekeeper(*now, offset_ms=now.unix_ms))
            state.notes["books"] = asdict(Books([0] * nodes, [0] * nodes))
        if state.notes.get("emulated", False) != self._fleet.emulated:
            kind = (
                "a real network's rounds, and takes no emulated"
                if self._fleet.emulated
                else "emulated rounds, and takes no real"
            )
            raise InputError(f"{folder} holds {kind} ones: choose another folder")
        if (held := folder_quantities(state)) != several:
            was, now_is = (some(names) or "one quantity" for names in (held, several))
            raise InputError(
                f"{folder} holds the tables of {was}, and the scenario has {now_is}: choose another folder"
            )
        state.notes.setdefault("tables", {})
        stored, known = state.notes["columns"], folder_ids(state)
        stored |= {name: stored["selected.csv"] for name in columns if name not in stored}  # when nodes begin to watch
        if star and set(ids) & set(known) and stored[next(iter(columns))] == stored["selected.csv"]:
            returned = nodes > state.notes.get("present", nodes)  # rounds have no cells for nodes that had left
            if returned or known[:nodes] != ids or stored["status.csv"] != columns["status.csv"]:
                change_roll(state, ids, Timekeeper(**state.notes["time"]).age_ms)
                stored["status.csv"] = columns["status.csv"]
                self._tables.outdate()
                self._say("The list of nodes has changed. The tables are written anew, with all their rows.")
        elif any(stored[name] != header for name, header in columns.items() if name != "status.csv"):
            raise InputError(f"{folder} holds the tables of other nodes: choose another folder")
        state.notes["present"] = nodes
        state.commit()

    def _build(self) -> None:
        """A core from the history and the books, and a sink around it, in the saved session if there is one."""
        fleet, setup, state, period_ms = self._fleet, self._fleet.deployment, self._state, self._settings.period_ms
        saved, away_ms = self._saved_session()
        wait_ms = period_ms - (state.notes["session"]["elapsed_ms"] + away_ms) % period_ms if saved else period_ms
        history = setup.history
        if self._model.solver == "tracker":
            history = tracker_history(fleet, state.rounds(state.count - MOST_ROUNDS), self._time.date_ms + wait_ms)
        self._core = setup.sink_core(history, int.from_bytes(self._random(4)))
        if setup.budget:
            rounds = self._books.rounds(self._time.age_ms + wait_ms, period_ms)
            self._core.resume(self._books.left_j(setup.budget, rounds), int(rounds.max()))
        if self._core.bands:
            self._alarms = Alarms(state.notes, fleet, self._core.bands)
        else:
            state.notes.pop("alarms", None)
        self._outdated = False
        self._look()  # learning took time
        now_ms, seed_bytes = self._time.run_ms & TICK_MASK, self._random(32)
        self._sink = setup.sink(self._core, self._key, seed_bytes, now_ms, *self._saved_session())
        self._turn, self._idle_ms = None, 0
        self._note_session()
        self._publish()

    def _saved_session(self) -> tuple[bytes, int]:
        """And the time since it was saved."""
        note = self._state.notes["session"]
        if note["network"] == self._network:
            away_ms = max(0, self._time.age_ms - note["age_ms"])
            if away_ms < _MOST_ROUNDS_AWAY * self._settings.period_ms:
                return bytes.fromhex(note["saved"]), away_ms
        return b"", 0

    def _note_session(self) -> None:
        self._state.notes["session"] = {
            "network": self._network,
            "saved": self._sink.station.save().hex(),
            "age_ms": self._time.age_ms,
            "elapsed_ms": self._settings.period_ms - self._sink.station.until_next_ms,
        }

    def _look(self) -> None:
        """Take the time, and follow the computer's clock if it was set."""
        time = self._time
        while True:
            now, boot, absent_ms = self._clock(), time.boot, time.absent_ms
            shift_ms = time.look(now, self._state.count)
            if not shift_ms or now.boot != boot:
                break
            self._move(self._to_grain(shift_ms), time.absent_ms - absent_ms)
        self._remark("clock", time.doubt())

    def _move(self, shift_ms: int, longer_off_ms: int) -> None:
        """The rounds that are not fixed move. If the computer was off for longer, all since its boot was later too."""
        state, time, heard = self._state, self._time, self._state.notes["last_heard"]
        self._outdated = True
        state.notes["session"]["age_ms"] += longer_off_ms
        self._books.postpone(time.fixed_age_ms, longer_off_ms)
        if shift_ms and (moved := state.count - time.fixed_rounds):
            first_ms = state.time_ms(time.fixed_rounds + 1)
            self._tables.take_back(time.fixed_rounds)
            state.move(time.fixed_rounds, shift_ms)
            heard |= {name: time_ms + shift_ms for name, time_ms in heard.items() if time_ms >= first_ms}
            self._say(f"The clock was set. The last {moved} rounds move with it, by {shift_ms // 1000:+} s.")
        self._publish()

    def _keep_up(self) -> None:
        """Keep and show what the sink has done since the last call."""
        sink, notes = self._sink, self._state.notes
        self._hear_joins()
        ended = bool(sink.finished)
        while sink.finished:
            self._end_round(sink.finished.pop(0))
        if ended and (self._take_new_batteries() or self._outdated):
            self._build()
        elif self._turn != sink.station.turn:
            self._begin_round()
        elif "open" in notes:
            readings = self._so_far()
            if not np.array_equal(readings, notes["open"]["readings"], equal_nan=True):
                notes["open"]["readings"] = readings
                self._note_session()
                self._commit()
        self._tell()

    def _begin_round(self) -> None:
        sink, asked = self._sink, self._core.asked
        self._turn = sink.station.turn
        self._note_session()
        if sink.station.active:
            self._books.charge(asked.tolist())
            self._state.notes["open"] = {
                "run_ms": self._time.run_ms - sink.station.began_ms,
                "selected": np.isin(range(self._model.nodes), asked).astype(int).tolist(),
                "readings": [np.nan] * len(self._model.matrix),
            }
        self._commit()

    def _end_round(self, ended: SinkRound) -> None:
        begun, readings = self._state.notes.pop("open"), self._spread(ended.rows, ended.readings)
        values, std = ended.estimate.values.tolist(), ended.estimate.std.tolist()
        standings = [] if ended.estimate.standings is None else ended.estimate.standings.tolist()
        time_ms = self._date_ms(begun["run_ms"])
        round_ = Round(time_ms, begun["selected"], readings, values, std, ended.statuses, standings)
        if self._alarms:
            self._alarms.note_round(standings, self._state.notes["last_heard"])
        self.overview.passed &= not self._sink.comparison.wrong
        self._sink.comparison = Comparison(self._model)  # it would keep a figure for every report
        self._charge_unasked(ended, round_.time_ms)
        self._check_batteries()
        heard = {*(ended.rows // self._model.rows_a_node).tolist(), *(status.node for status in ended.statuses)}
        self._news += self._health.note_round(self._core, ended.selected.tolist(), heard)
        self._news += self._health.note_volts(ended.statuses)
        self._note_session()  # in a star, the nodes have new orders
        if len(ended.rows) or Standing.QUIET in standings or Standing.UNCONFIRMED in standings:
            self._diagnosis = Diagnosis()
        elif reason := self._diagnosis.explain(round_, bool(self._state.notes["last_heard"])):
            self._say(reason)
        self._record(round_)

    def _record(self, round_: Round) -> None:
        read = np.flatnonzero(~np.isnan(round_.readings)) // self._model.rows_a_node
        heard = {*read.tolist(), *(status.node for status in round_.statuses)}
        ids = folder_ids(self._state)  # a round that was cut short may hold a node that has since left
        self._state.notes["last_heard"] |= {ids[node]: round_.time_ms for node in heard}
        round_ = replace(
            round_, alarms=raised_alarms(self._state.notes, self._fleet), late=self._health.late, low=self._health.low
        )
        self._state.add(round_)
        self._publish(round_)

    def _commit(self) -> None:
        self._state.notes |= {"time": vars(self._time).copy(), "books": vars(self._books)}
        self._state.commit()

    def _publish(self, round_: Round | None = None) -> None:
        """Commit, and feed the outputs."""
        self._commit()
        self._tables.update()
        if round_:
            self.overview.add(round_)
            self.overview.rounds += 1
        self.overview.last_heard = {name: date_of(time_ms) for name, time_ms in self._state.notes["last_heard"].items()}
        if round_:
            self._post(Event("round", "", self.overview.snapshot()))
        self._tell()

    def _say(self, text: str) -> None:
        self._news.append(("news", None, text))

    def _tell(self) -> None:
        untold = self._alarms.take_untold() if self._alarms else []
        self._news += untold
        if self._news:
            self.overview.set_alarms(raised_alarms(self._state.notes, self._fleet))
        while self._news:
            kind, node, text = self._news.pop(0)
            self._post(Event(kind, text, self.overview.snapshot(), node))
        if untold:
            self._commit()

    def _remark(self, subject: str, text: str) -> None:
        if text and text != self._remarks.get(subject):
            self._say(text)
        self._remarks[subject] = text

    def _hear_joins(self) -> None:
        callers, diagnosis, ids = self._sink.station.callers(), self._diagnosis, self._fleet.ids
        for node in callers.joined:
            self._news.append(("joined", ids[node], f"Node {ids[node]} asked to join."))
            diagnosis.joined = True
        for name in (ids[node] for node in callers.outdated):
            self._remark(f"firmware {name}", f"Node {name} runs the firmware of an earlier release. Flash it again.")
            diagnosis.outdated = True
        if callers.strangers:
            self._strangers += 1
            diagnosis.strangers = True
            if self._strangers.bit_count() == 1:
                self._say("A node with another key or another version of the scenario asked to join.")

    def _charge_unasked(self, ended: SinkRound, time_ms: int) -> None:
        for node in {status.node for status in ended.statuses}.difference(ended.selected.tolist()):
            silent_ms = time_ms - self._state.notes["last_heard"].get(self._fleet.ids[node], time_ms)
            failed = self._core.failed_wakes(node, silent_ms // self._settings.period_ms)
            self._books.charge([node], 1 + round(_FAILED_WAKE * failed))

    def _check_batteries(self) -> None:
        setup = self._fleet.deployment
        if budget := setup.budget:
            rounds = self._books.rounds(self._time.age_ms, self._settings.period_ms) + 1
            left_j = self._books.left_j(budget, rounds)
            share = setup.count / self._model.nodes
            if self._alarms:  # how often nodes that watch report, only their record shows
                share = max(share, min(sum(self._books.reports) / rounds.sum(), 1))
            days = self._books.rounds_left(budget, rounds, share) * setup.period_s / DAY_S
            self.overview.days_left = dict(zip(self._fleet.ids, days.tolist(), strict=True))
            self._news += self._health.note_books((left_j / budget.battery_j).tolist())
            empty = [self._fleet.ids[node] for node in np.flatnonzero(left_j < budget.idle_j + budget.cost_j)]
            self._remark("batteries", empty_batteries(empty, self._note_path) if empty else "")

    def _take_new_batteries(self) -> bool:
        """Book what the user's note says, if there is one, and remove it."""
        if not self._note_path.exists():
            return False
        try:
            nodes = read_new_batteries(self._note_path, self._fleet.ids)
        except InputError as error:
            self._remark("note", f"{error}.")
            return False
        self._books.renew(nodes, self._time.age_ms)
        self._health.renew(nodes)
        self._commit()
        try:
            self._note_path.unlink()
        except OSError as error:
            self._remark("note", f"Cannot remove {self._note_path} ({error.strerror}). Remove it, or it counts again.")
        self._say(f"New batteries are booked for node {some([self._fleet.ids[node] for node in nodes])}.")
        return True

    def _so_far(self) -> list[float]:
        """This round's readings."""
        return self._spread(*self._sink.gathered())

    def _spread(self, rows: Indices, readings: Floats) -> list[float]:
        spread = np.full(len(self._model.matrix), np.nan)
        spread[rows] = readings
        return list(spread.tolist())

    def _date_ms(self, run_ms: int) -> int:
        """Of a round that began then. It is later than the last, even if rounding or a new session brings it close."""
        date_ms = self._to_grain(run_ms + self._time.offset_ms)
        return max(date_ms, self._state.time_ms(self._state.count) + self._grain_ms)

    def _to_grain(self, time_ms: float) -> int:
        return round(time_ms / self._grain_ms) * self._grain_ms
