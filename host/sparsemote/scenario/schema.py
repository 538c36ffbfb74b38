"""The keys of a scenario, their defaults and their limits. docs/reference/scenarios.md describes them."""

import math
import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator

from sparsemote.data.options import ReadOptions
from sparsemote.hardware.boards import BOARD_KINDS, BOARDS, CRYSTAL_PPM, IDEAL, WANDER
from sparsemote.hardware.lora import REGIONS, Lora, Region
from sparsemote.hardware.modems import MODEMS, Modem
from sparsemote.hardware.sensors import ADC_STEP_V, ADC_STEPS, ANY_COUNT, SENSORS, Part, Sensor, as_one
from sparsemote.scenario.measures import share_out, unit_scale
from sparsemote.scenario.quantities import UNNAMED, ForEach, Quantity, check_named, check_names, value_for

FORMAT = 1
MOST_NODES = 2000
MOST_ROUNDS = 100_000
LONGEST_PERIOD_S = 259_200
DEFAULT_REGION = "eu868"
DEFAULT_HEARTBEAT = 36
_SPREADING_FACTOR = 9
_BOARD_WITH = {"sx1262": "heltec-wsl3", "espnow": "esp32"}


NodeId = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
File = Annotated[Path, Field(strict=False)]
SensorName = Literal["adc", "ds18b20", "sht4x", "sht3x", "bme280", "code"]
PinId = Annotated[int, Field(ge=0, le=99)] | Annotated[str, Field(pattern=r"^\w{1,16}$")]
Milliamps = Annotated[float | None, Field(ge=0, le=1e6)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


MOST_FAULTS = 100
SomeNodes = Annotated[list[NodeId], Field(min_length=1)]


class _Spell(Keys):
    from_round: int = Field(default=0, ge=0)
    until_round: int | None = Field(default=None, ge=1)  # the first round without it

    @model_validator(mode="after")
    def _lasts(self) -> Self:
        if self.until_round is not None and self.until_round <= self.from_round:
            raise ValueError("until_round is the first round without the fault, so it must be after from_round")
        return self


class _Heard(_Spell):
    nodes: list[NodeId] = []  # the receivers that it strikes; every station if there are none


class ChanceFault(_Heard):
    kind: Literal["corruption", "duplication", "stray-bytes", "wrong-key", "replay"]
    chance: float = Field(default=0.1, ge=0, le=1)


class DelayFault(_Heard):
    kind: Literal["delay"]
    chance: float = Field(default=0.1, ge=0, le=1)
    delay_s: float = Field(default=1, ge=0.001, le=1e6)


class BurstFault(_Heard):
    kind: Literal["burst-loss"]
    loss: float = Field(default=0.2, ge=0, le=0.9)
    frames: float = Field(default=10, ge=1, le=1e6)


class OneWayFault(_Spell):
    kind: Literal["one-way"]
    nodes: SomeNodes
    unheard_by: list[NodeId] = []


class PartitionFault(_Spell):
    kind: Literal["partition"]
    nodes: SomeNodes


class DeathFault(_Spell):
    kind: Literal["death"]
    nodes: SomeNodes
    after_s: float = Field(default=0, ge=0, le=LONGEST_PERIOD_S)


class RebootFault(Keys):
    kind: Literal["reboot"]
    nodes: SomeNodes
    round: int = Field(ge=0)
    after_s: float = Field(default=0, ge=0, le=LONGEST_PERIOD_S)
    watchdog: bool = False  # the reset's cause, in place of the power


class MemoryFault(Keys):
    kind: Literal["corrupt-memory"]
    nodes: SomeNodes
    round: int = Field(ge=0)


class LateStartFault(Keys):
    kind: Literal["late-start"]
    nodes: SomeNodes
    round: int = Field(ge=1)


class SinkLossFault(_Spell):
    kind: Literal["sink-loss"]
    forgets: bool = False  # its session, as if its folder were lost


class DriftFault(Keys):
    kind: Literal["drift"]
    nodes: list[NodeId] = []  # with none, each node draws its own from within +-ppm
    ppm: float = Field(default=100, ge=-20_000, le=20_000)
    wander_ppm: float = Field(default=0, ge=0, le=10_000)  # each way, in the course of a day


class StuckFault(_Spell):
    kind: Literal["stuck-sensor"]
    nodes: SomeNodes
    value: float | None = None


class DeadSensorFault(_Spell):
    kind: Literal["dead-sensor"]
    nodes: SomeNodes


Fault = Annotated[
    ChanceFault | DelayFault | BurstFault | OneWayFault | PartitionFault | DeathFault | RebootFault | LateStartFault
    | SinkLossFault | DriftFault | StuckFault | DeadSensorFault | MemoryFault,
    Field(discriminator="kind"),
]  # fmt: skip


class NetworkKeys(Keys):
    topology: Literal["paper-six", "harary", "disc", "path-loss", "links"] = "disc"
    nodes: int | None = Field(default=None, ge=1, le=MOST_NODES)
    degree: int = Field(default=3, ge=1, le=MOST_NODES)
    radius_m: float = Field(default=500, gt=0, le=1e8)
    range_m: float | None = Field(default=None, gt=0)
    path_loss_exponent: float = Field(default=3, ge=1, le=10)
    shadowing_db: float = Field(default=4, ge=0, le=50)
    fading_db: float = Field(default=3, ge=0.01, le=50)
    sink_gap_m: float = Field(default=0, ge=0)
    node_gap_m: float = Field(default=0, ge=0)
    depth_m: float = Field(default=0, ge=0, le=11_000)
    battery_j: float | None = Field(default=None, ge=1e-12, le=1e15)
    positions: File | None = None
    links: File | None = None
    sink: NodeId | None = None
    exclude: list[NodeId] = []
    rekey: list[NodeId] = []  # with `star`: a node gets a new key each time that it is listed

    @model_validator(mode="after")
    def _keys_fit_topology(self) -> Self:
        if self.topology == "links" and self.links is None:
            raise ValueError('topology = "links" needs network.links, a table of src, dst and p')
        if self.topology == "path-loss" and self.range_m is None:
            raise ValueError('topology = "path-loss" needs network.range_m, at which half of the frames arrive')
        return self


class SparseKeys(Keys):
    kind: Literal["sparse"]
    samples: int = Field(default=256, ge=1, le=4096)
    nonzeros: int = Field(default=10, ge=0)
    rows: int = Field(default=1, ge=1, le=128)
    amplitude: float = Field(default=5, ge=1e-100, le=1e100)
    noise: float = Field(default=0.01, ge=0, le=1e100)
    resolution: float | None = Field(default=None, ge=1e-100, le=1e100)

    @model_validator(mode="after")
    def _nonzeros_fit(self) -> Self:
        if self.nonzeros > self.samples:
            raise ValueError(f"nonzeros must be at most samples, {self.samples}")
        return self


Domain = Literal["unbounded", "non-negative", "degrees", "radians"]
FULL_TURNS: dict[Domain | None, float] = {"degrees": 360, "radians": math.tau}


class _FieldKeys(Keys):
    domain: Domain | None = None
    basis: Literal["learned", "dct", "fourier"] = "learned"
    modes: int | None = Field(default=None, ge=1, le=256)
    resolution: float | None = Field(default=None, ge=1e-100, le=1e100)


class ReadingsKeys(_FieldKeys, ReadOptions):
    kind: Literal["field"]
    readings: File | None = None  # unless each quantity has its own
    train: float = Field(default=0.6, ge=0, lt=1)
    every: int = Field(default=1, ge=1)


class _SensorKeys(Keys):
    """Of the board, and of a quantity that has a sensor of its own."""

    sensor: SensorName | None = None
    measures: Literal["temperature", "humidity", "pressure"] | None = None
    sensor_address: int | None = Field(default=None, ge=0, le=0xFF)
    sensor_pin: PinId | None = None
    settle_ms: int | None = Field(default=None, ge=0, le=60_000)  # that an analog sensor needs once it has power
    settling_ma: Milliamps = None  # which it draws meanwhile


def _rom_code(text: str) -> str:
    code = re.sub(r"[\s:-]", "", text).lower()
    if not re.fullmatch("[0-9a-f]{16}", code):
        raise ValueError(f"a probe's code has 16 hexadecimal digits, as `flash` prints it, not {text!r:.40}")
    return code


class QuantityKeys(_SensorKeys, ReadOptions):
    """What is not given here is as in `signal` and `board`."""

    unit: str | None = Field(default=None, max_length=32)
    readings: File | None = None
    domain: Domain | None = None
    resolution: float | None = Field(default=None, ge=1e-100, le=1e100)
    probes: dict[NodeId, Annotated[str, AfterValidator(_rom_code)]] | None = None  # each node's DS18B20 for it

    def given(self, keys: type[Keys]) -> dict[str, object]:
        """Those of its keys that another table has too."""
        return {key: value for key, value in self if key in keys.model_fields and value not in (None, [])}


def _named_well(quantities: dict[str, QuantityKeys]) -> dict[str, QuantityKeys]:
    check_names(quantities)
    return quantities


class SyntheticKeys(_FieldKeys):
    kind: Literal["synthetic"]
    history: int = Field(default=480, ge=0, le=20_000)
    noise: float = Field(default=0.05, ge=0, le=1e100)


class SparseFieldKeys(Keys):
    kind: Literal["sparse-field"]
    basis: Literal["dct", "fourier"] = "fourier"
    nonzeros: int = Field(default=6, ge=1)
    noise: float = Field(default=0.01, ge=0, le=1e100)
    change_round: int | None = Field(default=None, ge=0)
    resolution: float | None = Field(default=None, ge=1e-100, le=1e100)


class SeriesKeys(Keys, ReadOptions):
    kind: Literal["series"]
    readings: File | None = None
    node: NodeId | None = None
    samples: int = Field(default=256, ge=4, le=1024)
    rows: int = Field(default=1, ge=1, le=128)
    modes: int | None = Field(default=None, ge=1)
    resolution: float | None = Field(default=None, ge=1e-100, le=1e100)


Watts = Annotated[float | None, Field(ge=0, le=1e6)]


class ChannelKeys(Keys):
    model: Literal["radio", "acoustic"] = "radio"
    loss: float = Field(default=0, ge=0, le=1)
    sound_speed: float = Field(default=1500, ge=100, le=10_000)
    modem: Literal["hc-12", "e22", "transparent", "sx1262", "espnow", "nm3", "whoi", "paper"] | None = None
    duty_cycle: float = Field(default=1, gt=0, le=1)
    # These three are the SX1262's.
    region: Literal["eu868", "eu869", "us915"] | None = None
    spreading_factor: int | None = Field(default=None, ge=7, le=12)
    frequency_mhz: float | None = None
    # Each of these replaces the modem's own figure.
    bitrate: int | None = Field(default=None, ge=50, le=10_000_000)
    preamble_ms: int | None = Field(default=None, ge=0, le=10_000)
    frequency_khz: float | None = Field(default=None, gt=0, le=1000)
    send_w: Watts = None
    receive_w: Watts = None
    listen_w: Watts = None
    sleep_w: Watts = None
    compute_w: Watts = None
    target_w: Watts = None
    range_m: float | None = Field(default=None, ge=1, le=100_000)
    wake_ms: int | None = Field(default=None, ge=0, le=60_000)
    baud: int | None = Field(default=None, ge=300, le=4_000_000)
    slack_ms: int | None = Field(default=None, ge=1, le=30_000)
    power_dbm: int | None = Field(default=None, ge=-30, le=40)


class ProtocolKeys(Keys):
    exchange: Literal["flood", "direct", "consensus", "star"] = "flood"
    solver: Literal["fast", "variational", "prior", "tracker"] | None = None
    frame_bytes: int = Field(default=64, ge=32, le=255)
    authenticate: bool = True
    deadline_s: float | None = Field(default=None, ge=0.001, le=250_000)
    period_s: float | None = Field(default=None, gt=0, le=LONGEST_PERIOD_S)
    weights: Literal["metropolis", "fastest"] = "metropolis"
    tolerance: float = Field(default=0.01, ge=1e-6, le=1)
    steps: int | None = Field(default=None, ge=1, le=10_000)

    @property
    def to_sink(self) -> bool:
        """Whether readings go to the sink alone, and no node solves."""
        return self.exchange in ("direct", "star")


WATCH_KEYS = ("tolerance", "alarm_below", "alarm_above")


def _for_each(least: float) -> BeforeValidator:
    """It checks a `ForEach` as the one of its two kinds that it is, so that a mistake gets one complaint."""
    number = TypeAdapter[float](Annotated[float, Field(ge=least, le=1e100, strict=True)])

    def checked(given: object) -> object:
        if isinstance(given, dict):
            return {name: number.validate_python(value) for name, value in given.items()} or None
        return None if given is None else number.validate_python(given)

    return BeforeValidator(checked)


Tolerance = Annotated[ForEach | None, _for_each(1e-100)]
Limit = Annotated[ForEach | None, _for_each(-1e100)]


class SelectionKeys(Keys):
    policy: Literal["all", "random", "round-robin", "sdp", "lifetime"] = "all"
    count: int | None = Field(default=None, ge=1)
    threshold: float | None = Field(default=None, ge=0, le=1)
    lifetime: float = Field(default=0.9, gt=0, le=1)  # the share of the bound that the `lifetime` policy promises
    solver: Literal["newton", "cvxpy"] = "newton"
    required: list[NodeId] = []
    forbidden: list[NodeId] = []
    # These are for `star`. The first three are in the readings' unit.
    tolerance: Tolerance = None
    alarm_below: Limit = None
    alarm_above: Limit = None
    heartbeat: int | None = Field(default=None, ge=1, le=1024)  # the most rounds between a node's reports

    @model_validator(mode="before")
    @classmethod
    def _count_is_used(cls, keys: object) -> object:
        watches = isinstance(keys, dict) and any(keys.get(key) is not None for key in WATCH_KEYS)
        return {"policy": "sdp"} | keys if watches and isinstance(keys, dict) and keys.get("count") else keys

    @property
    def watches(self) -> bool:
        """Whether nodes look at their sensors in every round."""
        return any(getattr(self, key) is not None for key in WATCH_KEYS)

    @property
    def unscheduled(self) -> bool:
        """Whether they are asked for nothing but their heartbeats."""
        return self.watches and self.policy == "all"

    @property
    def heartbeat_rounds(self) -> int:
        return self.heartbeat or DEFAULT_HEARTBEAT

    def a_round(self, nodes: int) -> int:
        """The nodes that are read a round. Where they only watch, that is their heartbeats, rounded up."""
        if self.unscheduled:
            return math.ceil(nodes / self.heartbeat_rounds)
        return nodes if self.policy == "all" else self.count or nodes

    @model_validator(mode="after")
    def _count_given(self) -> Self:
        if self.policy != "all" and self.count is None:
            raise ValueError(f'policy = "{self.policy}" needs selection.count, the nodes to read a round')
        return self


class NodeKeys(Keys):
    step_ms: int = Field(default=5, ge=1, le=5000)
    heap_kb: int | None = Field(default=None, ge=16, le=1_000_000)


def _board_kind(name: str) -> str:
    if name.lower() not in BOARD_KINDS:
        raise ValueError(f"the boards are {', '.join(BOARD_KINDS)}, not {name!r}")
    return name.lower()


class BoardKeys(_SensorKeys):
    """A pin that is not given is the board's default, and `false` is a pin that is not connected."""

    kind: Annotated[str, AfterValidator(_board_kind)] | None = None
    code: File | None = None
    uart: int | None = Field(default=None, ge=0, le=9)
    tx_pin: PinId | None = None
    rx_pin: PinId | None = None
    mode_pins: list[PinId] | None = Field(default=None, max_length=2)
    busy_pin: PinId | Literal[False] | None = None
    nss_pin: PinId | None = None
    sck_pin: PinId | None = None
    mosi_pin: PinId | None = None
    miso_pin: PinId | None = None
    reset_pin: PinId | None = None
    dio1_pin: PinId | None = None
    tcxo_v: float | Literal[False] | None = None
    sda_pin: PinId | None = None
    scl_pin: PinId | None = None
    sensor_power_pin: PinId | Literal[False] | None = None
    battery_pin: PinId | Literal[False] | None = None
    battery_range_v: float | None = Field(default=None, gt=0, le=60)
    drift_ppm: float | None = Field(default=None, gt=0, le=50_000)
    light_sleep: bool = True
    deep_sleep: bool = True
    # Each of these replaces a typical figure of the power model.
    awake_ma: Milliamps = None
    asleep_ma: Milliamps = None
    deep_sleep_ma: Milliamps = None
    wake_mc: float | None = Field(default=None, ge=0, le=1e4)
    sensor_ma: Milliamps = None
    self_discharge: float | None = Field(default=None, ge=0, le=10)

    @property
    def part(self) -> Part:
        part = SENSORS[self.sensor] if self.sensor else Part()
        if self.sensor == "adc":
            return replace(part, convert_ms=self.settle_ms or 0, converting_ma=self.settling_ma or 0)
        return part

    @property
    def address(self) -> int | None:
        """Of a sensor on I2C."""
        usual = next(iter(self.part.addresses), None)
        return usual if usual is None or self.sensor_address is None else self.sensor_address


class Scenario(Keys):
    version: Literal[1] = 1
    seed: int = Field(default=0, ge=0, lt=2**63)
    rounds: int | None = Field(default=None, ge=1, le=MOST_ROUNDS)
    until_empty: bool = False
    cold_start: bool = False
    network: NetworkKeys = NetworkKeys()
    signal: SparseKeys | SeriesKeys | ReadingsKeys | SyntheticKeys | SparseFieldKeys = Field(discriminator="kind")
    quantities: Annotated[dict[str, QuantityKeys], AfterValidator(_named_well)] | None = None  # in a report's order
    channel: ChannelKeys = ChannelKeys()
    protocol: ProtocolKeys = ProtocolKeys()
    selection: SelectionKeys = SelectionKeys()
    node: NodeKeys = NodeKeys()
    board: BoardKeys = BoardKeys()
    faults: list[Fault] = Field(default=[], max_length=MOST_FAULTS)

    @model_validator(mode="after")
    def _tables_fit_each_other(self) -> Self:
        kind, solver, policy, exchange = self.signal.kind, self.solver, self.selection.policy, self.protocol.exchange
        if solver in ("prior", "tracker") and kind not in ("field", "synthetic"):
            raise ValueError(f'protocol.solver = "{solver}" needs a field with a history: "{kind}" takes "fast"')
        if solver == "tracker" and not self.protocol.to_sink:
            raise ValueError(
                'protocol.solver = "tracker" runs on the sink, so it needs protocol.exchange = "direct" or "star"'
            )
        if exchange == "star" and solver != "tracker":
            raise ValueError(
                'protocol.exchange = "star" plans ahead with the tracker, so it needs signal.kind = "field" or '
                '"synthetic", and no other protocol.solver'
            )
        if exchange == "star" and not self.protocol.authenticate:
            raise ValueError('protocol.exchange = "star" always authenticates: remove protocol.authenticate')
        if exchange != "star" and self.network.rekey:
            raise ValueError('network.rekey needs protocol.exchange = "star": the others share one key')
        for key in (*WATCH_KEYS, "heartbeat"):
            if exchange != "star" and getattr(self.selection, key) is not None:
                raise ValueError(
                    f'selection.{key} needs protocol.exchange = "star": in no other can a node report unasked'
                )
        if policy in ("sdp", "lifetime") and kind in ("sparse", "series"):
            raise ValueError(f'selection.policy = "{policy}" needs a field: all random projections are worth the same')
        if exchange == "consensus" and policy != "all":
            raise ValueError('protocol.exchange = "consensus" has no sink, so it needs selection.policy = "all"')
        if (modem := self.modem).power_dbm not in (None, *modem.levels_dbm):
            levels = ", ".join(map(str, modem.levels_dbm)) or "none that sparsemote can set"
            raise ValueError(f"channel.power_dbm is {modem.power_dbm}, but the {self.modem_name} has {levels}")
        return self

    @model_validator(mode="after")
    def _sensors_fit(self) -> Self:
        if self.board.measures and len(self.quantities or ()) > 1:
            raise ValueError("board.measures is for a single quantity: move it to that quantity's own table")
        for name, own in (self.quantities or {UNNAMED: QuantityKeys()}).items():
            board = self._board_for(own)
            sensor, part = board.sensor, board.part
            if sensor == "code" and board.code is None:
                raise ValueError('sensor = "code" needs board.code, a Python file that defines read(row)')
            if board.measures and part.outputs and board.measures not in part.outputs:
                key, outputs = self.key_for(name, "measures"), " and ".join(part.outputs)
                raise ValueError(f'{key} is "{board.measures}", but the {sensor} measures {outputs}')
            if board.address not in (None, *part.addresses):
                key, legal = self.key_for(name, "sensor_address"), " or ".join(map(hex, part.addresses))
                raise ValueError(f"{key} is {board.address:#x}, but the {sensor} answers at {legal}")
            takes = {"probes": sensor == "ds18b20", "sensor_address": part.addresses}
            takes |= dict.fromkeys(("settle_ms", "settling_ma"), sensor == "adc")
            takes["sensor_pin"] = sensor in ("adc", "ds18b20")
            if unused := [key for key, taken in takes.items() if not taken and getattr(own, key) is not None]:
                raise ValueError(f"quantities.{name}.{unused[0]} does not apply to {sensor or 'no sensor'}; remove it")
        return self

    @model_validator(mode="after")
    def _quantities_fit(self) -> Self:
        kind, names = self.signal.kind, [quantity.name for quantity in self.measured]
        if self.quantities and kind not in ("field", "synthetic"):
            raise ValueError(f'[quantities] needs signal.kind = "field" or "synthetic", not "{kind}"')
        if len(names) > 1 and self.solver != "tracker":
            raise ValueError(
                'several quantities need the tracker: set protocol.exchange = "star" or "direct", and no other '
                "protocol.solver"
            )
        for name, keys in (self.quantities or {}).items():
            if kind == "synthetic" and (unused := keys.given(ReadingsKeys).keys() - SyntheticKeys.model_fields.keys()):
                raise ValueError(f'quantities.{name}.{min(unused)} needs signal.kind = "field"')
        for key in WATCH_KEYS:
            check_named(f"selection.{key}", getattr(self.selection, key), names)
        for name, alone in zip(names, self.apart, strict=True):
            if alone.signal.kind == "field" and alone.signal.readings is None:
                raise ValueError(f"{f'quantities.{name}' if self.quantities else 'signal'}.readings is missing")
        for quantity in self.measured:
            below, above = quantity.alarm_below, quantity.alarm_above
            if below is not None and above is not None and below >= above:
                which = f", for {quantity.name}" if self.quantities else ""
                raise ValueError(f"selection: alarm_below must be less than alarm_above{which}")
        return self

    @model_validator(mode="after")
    def _radio_is_legal(self) -> Self:
        channel, modem, region = self.channel, self.modem, self.region
        if not (modem.lora and region):
            for key in ("region", "spreading_factor", "frequency_mhz"):
                if getattr(channel, key) is not None:
                    raise ValueError(f'channel.{key} needs channel.modem = "sx1262"')
            return self
        if channel.bitrate or channel.preamble_ms is not None:
            raise ValueError("the sx1262's rate follows from channel.spreading_factor: remove bitrate and preamble_ms")
        where, edge_mhz = f"region {channel.region or DEFAULT_REGION}", region.bandwidth_khz / 2000
        lowest_mhz, highest_mhz = region.lowest_mhz + edge_mhz, region.highest_mhz - edge_mhz
        if not lowest_mhz <= modem.lora.frequency_mhz <= highest_mhz:
            raise ValueError(f"in {where}, channel.frequency_mhz must be from {lowest_mhz:.7g} to {highest_mhz:.7g}")
        if (modem.power_dbm or 0) > region.most_dbm:
            raise ValueError(f"channel.power_dbm is {modem.power_dbm}, but {where} allows {region.most_dbm}")
        return self

    def changed(self, table: str, **keys: object) -> "Scenario":
        """With other values in one table. They are not checked."""
        return self.model_copy(update={table: getattr(self, table).model_copy(update=keys)})

    @property
    def apart(self) -> list["Scenario"]:
        """One for each quantity, as if nodes measured nothing else. Its `signal` has that quantity's own keys."""
        if not self.quantities:
            return [self]
        outputs = self._outputs()
        return [self._only(name, keys, outputs[name]) for name, keys in self.quantities.items()]

    def _only(self, name: str, keys: QuantityKeys, measures: str | None) -> "Scenario":
        watch = {key: value_for(name, getattr(self.selection, key)) for key in WATCH_KEYS}
        keys = keys.model_copy(update={"measures": measures}) if measures else keys
        alone = self.changed("signal", **keys.given(type(self.signal))).changed("selection", **watch)
        return alone.model_copy(update={"board": self._board_for(keys), "quantities": {name: keys}})

    def _board_for(self, keys: QuantityKeys) -> BoardKeys:
        """A sensor other than the board's does not have its address."""
        other = self.board.sensor and keys.sensor not in (None, self.board.sensor)
        return self.board.model_copy(update=({"sensor_address": None} if other else {}) | keys.given(BoardKeys))

    def _outputs(self) -> dict[str, str | None]:
        """Which of its part's each quantity is. A part on I2C may serve several."""
        parts: dict[object, tuple[Part, dict[str, tuple[str | None, str | None]]]] = {}
        for name, keys in (self.quantities or {UNNAMED: QuantityKeys()}).items():
            board = self._board_for(keys)
            _, said = parts.setdefault((board.sensor, board.address or name), (board.part, {}))
            said[name] = keys.unit, board.measures
        return {name: measures for part, said in parts.values() for name, measures in share_out(part, said).items()}

    def key_for(self, name: str, key: str) -> str:
        """Where a key of that quantity's sensor is written, or would be."""
        own = (self.quantities or {}).get(name)
        is_own = own and (getattr(own, key) is not None or getattr(self.board, key, None) is None)
        return f"quantities.{name}.{key}" if is_own else f"board.{key}"

    @property
    def measured(self) -> list[Quantity]:
        """In the order of a report. There is always one at least."""
        return [alone._quantity() for alone in self.apart]

    def _quantity(self) -> Quantity:
        [(name, keys)] = (self.quantities or {UNNAMED: QuantityKeys()}).items()
        [measures] = self._outputs().values()
        unit, step = keys.unit, self.signal.resolution
        if measures:
            output = self.board.part.outputs[measures]
            unit, step = unit or output.unit, output.step * (unit_scale(measures, unit) or 1)
            name = name if self.quantities else measures
        elif self.board.sensor == "adc" and step in (None, ADC_STEP_V):
            name, unit = name if self.quantities else "voltage", unit or "V"
        watch = (value_for(name, getattr(self.selection, key)) for key in WATCH_KEYS)
        return Quantity(name, unit, step, self.board.sensor, measures, *watch)

    @property
    def modem_name(self) -> str:
        on_land = "sx1262" if self.board.kind == "heltec-wsl3" else "hc-12"
        return self.channel.modem or ("nm3" if self.channel.model == "acoustic" else on_land)

    @property
    def region(self) -> Region | None:
        """Of a radio that sparsemote tunes."""
        return REGIONS[self.channel.region or DEFAULT_REGION] if self.modem_name == "sx1262" else None

    @property
    def duty_cycle(self) -> float:
        """The most of the time that a station may send."""
        return min(self.channel.duty_cycle, self.region.duty_cycle if self.region else 1)

    @property
    def modem(self) -> Modem:
        given = self.channel.model_dump(include={field.name for field in fields(Modem)}, exclude_none=True)
        if self.board.kind == IDEAL:  # nothing is ever late on it
            given.setdefault("slack_ms", Modem.slack_ms)
        modem, channel = MODEMS[self.modem_name], self.channel
        if region := self.region:
            frequency_mhz = region.usual_mhz if channel.frequency_mhz is None else channel.frequency_mhz
            lora = Lora(channel.spreading_factor or _SPREADING_FACTOR, region.bandwidth_khz, frequency_mhz)
            modem = modem.tuned(lora, int(given.get("power_dbm", modem.power_dbm or 0)))
        modem = replace(modem, **given)
        if modem.control == "supply" and self.board.mode_pins == []:  # it is never switched off
            return replace(modem, sleep_w=modem.listen_w, wake_ms=0)
        if modem.control and not modem.packets and self.board.mode_pins == []:  # nothing can put it to sleep
            return replace(modem, control="none", sleep_w=modem.listen_w, wake_ms=0, doze_ms=0)
        return modem

    @property
    def board_kind(self) -> str:
        """Unless one is named: the board that has the radio, or else a Pico where a board can drive the modem."""
        if self.modem_name == "nm3":  # which boards drive only in a star
            return self.board.kind or ("pyboard" if self.protocol.exchange == "star" else IDEAL)
        usual = _BOARD_WITH.get(self.modem_name, "pico" if MODEMS[self.modem_name].control else IDEAL)
        return self.board.kind or usual

    @property
    def deep_sleeps(self) -> bool:
        board = BOARDS.get(self.board_kind)
        return bool(self.protocol.exchange == "star" and self.board.deep_sleep and board and board.deep_sleep)

    @property
    def drift_ppm(self) -> float:
        """How wrong the nodes take a clock to be. Unless the scenario says, that covers its faults."""
        faults_ppm = [abs(fault.ppm) + fault.wander_ppm for fault in self.faults if fault.kind == "drift"]
        awake_ppm = self.board.drift_ppm or max([0 if self.board_kind == IDEAL else CRYSTAL_PPM, *faults_ppm])
        return max(awake_ppm, WANDER * self.sleep_drift_ppm)

    @property
    def sleep_drift_ppm(self) -> int:
        """The usual error of a clock that sleeps on an RC oscillator. It is emulated as fast, which costs the most."""
        board = BOARDS.get(self.board_kind)
        return board.sleep_drift_ppm if board and (self.board.light_sleep or self.deep_sleeps) else 0

    @property
    def sensor(self) -> Sensor:
        """All of a node's together."""
        boards, first = [alone.board for alone in self.apart], self.measured[0]
        parts = {(board.sensor, board.address or -row): board.part for row, board in enumerate(boards) if board.sensor}
        if not parts and self.board_kind == "heltec-wsl3":  # it draws like the reference hardware's
            parts["sht4x", 0] = SENSORS["sht4x"]
        counts = boards[0].part.outputs[first.measures].counts if first.measures else ANY_COUNT
        if first.sensor == "adc":
            counts = BOARDS[self.board_kind].adc_steps if self.board_kind in BOARDS else (0, ADC_STEPS)
        sensor = as_one(parts.values(), first.step if first.measures else None, counts)
        return sensor if self.board.sensor_ma is None else replace(sensor, resting_ma=self.board.sensor_ma)

    @property
    def resolution(self) -> float | None:
        """What one count of the first quantity's sensor is worth, if the part or the scenario says."""
        return self.measured[0].step

    @property
    def solver(self) -> str:
        for_fields = "tracker" if self.protocol.to_sink else "prior"
        return self.protocol.solver or (for_fields if self.signal.kind in ("field", "synthetic") else "fast")

    @property
    def has_sink(self) -> bool:
        wanted = self.network.sink is not None or self.selection.policy != "all" or self.protocol.to_sink
        return wanted and self.protocol.exchange != "consensus"
