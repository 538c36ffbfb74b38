"""What a node is told at boot, and the image that carries it.

An image is the format's version and then FIELDS, as little-endian int32, followed by the tables in the order of
`Settings.tables`. The host validates every value; here they are trusted.
"""

from sparsemote_node.viper import const, halfwords, ptr16, ptr32, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FORMAT = const(2)
SPARSE, FIELD, SERIES = 0, 1, 2
FLOOD, DIRECT, CONSENSUS, STAR = 0, 1, 2, 3
CAUSE_SHIFT = const(16)  # a node's first status word: its battery's millivolts, and above them why it last booted
QUALITY_SHIFT = const(18)  # and above that, with DIRECT, the quality of its link to its parent
GRACE_MS = const(3000)  # after a reset, in which Ctrl-C stays at the prompt
TICK_MASK = const(0x3FFFFFFF)  # ticks wrap, as `ticks_ms` does
SHORTEST_NAP_MS = const(20)
DEEP_SLEEP_MS = const(2000)  # a shorter rest is not worth a boot
BY_POWER, BY_WATCHDOG, BY_OTHER = 1, 2, 3
NO_SOLVER, FAST, PRIOR, VARIATIONAL = 0, 1, 2, 3

FIELDS = (
    "station", "nodes", "signal", "rows", "samples", "sample_ms",
    "exchange", "most_selected", "announced", "status_words", "parent", "relays",
    "peers", "given_weights", "hops", "agreement", "steps", "stall_ms", "row_exponent",
    "frame_bytes", "authenticate", "bitrate", "preamble_ms",
    "period_ms", "start_ms", "patience_ms", "deadline_ms", "slot_ms", "slots", "first_slot", "own_slots", "step_ms",
    "late_ms", "drift_ms",
    "solver", "width", "stored_rows", "fraction_bits", "shift", "matrix_seed", "log_noise",
    "framed", "reply_ms", "spacing_ms",
    "call_slots", "silent_rounds", "hears_sink",
)  # fmt: skip
_FIELDS_OF_FORMAT_1 = const(41)  # later ones were added at the end


class Settings:
    station: int  # nodes are numbered from 0, and the sink comes after them. With STAR, the address.
    nodes: int
    signal: int
    rows: int  # readings that a node takes in a round
    samples: int  # of a SERIES
    sample_ms: int

    exchange: int
    most_selected: int
    announced: int  # 1 if the sink names each round's nodes; 0 if all of them report
    status_words: int  # with which a record ends, for the sink
    parent: int  # for DIRECT: the next station towards the sink, until it finds another
    relays: int  # for DIRECT: 1 if this station is some node's parent at first

    peers: int  # for CONSENSUS: the most neighbours that any node has
    given_weights: int  # how many of this node's weights the host supplies
    hops: int  # the network's width; for DIRECT, the most relays on a path to the sink
    agreement: int  # neighbours agree when no word of A differs by more
    steps: int  # to run in place of the stop rule, or 0
    stall_ms: int  # a step that makes no progress for this long is given up
    row_exponent: int  # see `Moments`

    frame_bytes: int  # with STAR, the longest packet
    authenticate: int
    bitrate: int
    preamble_ms: int

    period_ms: int
    start_ms: int  # the exchange runs from this long after a round's start
    patience_ms: int  # until then a node waits for the selection without asking, or looks for neighbours
    deadline_ms: int
    slot_ms: int
    slots: int  # in a cycle
    first_slot: int
    own_slots: int
    step_ms: int  # the pause between steps of the solver
    late_ms: int  # a frame may start this long into its slot
    drift_ms: int  # how far two clocks can part in a period

    solver: int
    width: int  # columns of the measurement matrix
    stored_rows: int  # of that matrix in `basis`; with none, its rows come from `matrix_seed`
    fraction_bits: int  # of their entries
    shift: int  # for a SERIES: see `Cosines`
    matrix_seed: int
    log_noise: int  # for PRIOR: log2 of the noise variance in squared sensor steps, Q16

    framed: int  # for STAR: 1 if the radio gives a stream of bytes, and not packets
    reply_ms: int  # from sending a report until its answer is too late
    spacing_ms: int  # between reports, in the long run, for the duty cycle's sake

    call_slots: int  # for DIRECT: at a round's end, in which nodes call for a new parent; 0 where there are no relays
    silent_rounds: int  # in which a node may miss its parent before it calls
    hears_sink: int  # 1 if it has some link to the sink, however poor

    def __init__(self, values: "ptr32 | list[int]") -> None:
        for i in range(len(FIELDS)):
            setattr(self, FIELDS[i], values[i] if i < len(values) else 0)
        self.is_sink = self.station == self.nodes
        solves = self.solver != NO_SOLVER
        self.wanted_nodes = bytearray(self.nodes + 7 >> 3)  # whose records it collects, or whom it may average with
        self.heard_slots = bytearray(self.slots + 7 >> 3)  # the slots in which its receiver is needed
        self.weights = words(2 * self.given_weights)  # a neighbour, then its weight in Q24
        self.basis = halfwords(self.stored_rows * self.width)  # see `Stored`
        self.cosines = halfwords(4 * self.samples if solves else 0)
        self.offsets = words(self.nodes if solves and self.signal == FIELD else 0)  # the field's mean, in sensor steps
        self.log_ridges = words(self.width if self.solver == PRIOR else 0)  # see `Ridged`

    def sample_words(self) -> int:
        return 1 if self.signal == SERIES else self.rows

    def tables(self) -> "tuple[tuple[bytearray | ptr16 | ptr32, int], ...]":
        """Each table, and the bytes of one of its items."""
        return (
            (self.wanted_nodes, 1), (self.heard_slots, 1), (self.weights, 4),
            (self.basis, 2), (self.cosines, 2), (self.offsets, 4), (self.log_ridges, 4),
        )  # fmt: skip


def read_settings(stream: "Any") -> Settings:
    """Read an image from a binary stream, each table straight into its buffer."""
    version = words(1)
    _fill(stream, version, 4)
    if not 1 <= version[0] <= FORMAT:
        raise ValueError("the settings are in a format that this firmware does not know")
    values = words(len(FIELDS) if version[0] == FORMAT else _FIELDS_OF_FORMAT_1)
    _fill(stream, values, 4)
    settings = Settings(values)
    for table, item_bytes in settings.tables():
        _fill(stream, table, item_bytes)
    return settings


def _fill(stream: "Any", buffer: "bytearray | ptr32", item_bytes: int) -> None:
    if stream.readinto(buffer) != len(buffer) * item_bytes:
        raise ValueError("the settings are cut short")


def tells_apart(rows: int, width: int) -> bool:
    """Whether in so many rows of random signs, the chance that a column has a twin is at most 1 in 64."""
    return width - 1 << 7 <= 1 << min(rows, 20)
