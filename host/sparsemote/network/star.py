"""The times of a star: an exchange, the slots in a round, and what each node is told at boot.

A slot follows from the modem's range and from no node's place, so a node can be moved or added without
flashing another.
"""

import math
from dataclasses import dataclass

from sparsemote.errors import InputError
from sparsemote.hardware.boards import BOARDS
from sparsemote.network.timing import PeriodError
from sparsemote.scenario.schema import LONGEST_PERIOD_S, Scenario
from sparsemote.sink.hub import StarTiming, orders_bytes, report_bytes, wire_bytes
from sparsemote_node.exchange.star import RETRY_REPLIES, TRIES, WATCH_TRIES

_HOST_MS = 120  # for which the sink's computer may keep a node waiting. Each lost packet costs that much listening.
_DUTY_MARGIN = 1.25  # a node may run ten minutes ahead of its duty cycle, and must still keep to it over an hour
_SPARE_DUTY = 0.05  # of the sink's, for answers that have to be repeated
_GUARDED_ROUNDS = 64  # of sleep, whose drift the guard time takes in if the period has room
_LEAST_DRIFT = 20e-6


@dataclass(frozen=True)
class Exchange:
    """A report and its answer."""

    report_ms: int  # on the air
    answer_ms: int
    quickest_ms: int  # from the node's sending until it has the answer, beside the sink
    jitter_ms: int  # and how much longer that may take
    reply_ms: int  # after which the node gives up
    spacing_ms: int  # between a node's reports in the long run, for the duty cycle's sake
    longest_bytes: int  # of any packet that a node may send or be sent


def plan_exchange(scenario: Scenario) -> Exchange:
    """It is flashed into every node, so it depends on no node's place."""
    modem, duty_cycle, delay_ms = scenario.modem, scenario.duty_cycle, _longest_delay_ms(scenario)
    measured = scenario.measured
    count, tolerances = len(measured), sum(each.tolerance is not None for each in measured)
    report, answer = wire_bytes(modem, report_bytes(count, tolerances)), wire_bytes(modem, orders_bytes(tolerances))
    if scenario.selection.watches and (needed := orders_bytes(tolerances, count)) > modem.most_bytes:
        raise InputError(
            f"orders to watch {count} quantities take {needed} bytes, but a packet of the {scenario.modem_name} holds "
            f"{modem.most_bytes}: measure fewer, or remove the tolerances and alarms"
        )
    quickest_ms = modem.transit_ms(report) + modem.turn_ms + modem.transit_ms(answer)
    jitter_ms, report_ms = 2 * (modem.slack_ms + delay_ms), modem.airtime_ms(report)
    # A node is flashed with these, so they must hold whatever its orders will be.
    plain = [wire_bytes(modem, size) for size in (report_bytes(count), orders_bytes())]
    sizes = [min(size, modem.most_bytes) for size in (report_bytes(count, count), orders_bytes(count, count))]
    longest = [wire_bytes(modem, size) for size in sizes]
    spacing_ms = math.ceil(_DUTY_MARGIN * modem.airtime_ms(longest[0]) / duty_cycle) if duty_cycle < 1 else 0
    waiting_ms = max(sum(map(modem.transit_ms, plain)) + _HOST_MS, sum(map(modem.transit_ms, longest)) + _HOST_MS // 2)
    reply_ms = waiting_ms + modem.turn_ms + jitter_ms
    return Exchange(report_ms, modem.airtime_ms(answer), quickest_ms, jitter_ms, reply_ms, spacing_ms, max(sizes))


def _longest_delay_ms(scenario: Scenario) -> int:
    """That of sound, from the edge of the modem's range."""
    modem, channel = scenario.modem, scenario.channel
    if channel.model != "acoustic" and not modem.path_loss_db:
        return 0
    if modem.reach_m is None:
        raise InputError(
            f"a star under water is timed by its modem's range, which the {scenario.modem_name} preset lacks: "
            "set channel.range_m"
        )
    return math.ceil(1000 * modem.reach_m / channel.sound_speed)


def boot_ms(scenario: Scenario) -> int:
    """From the end of a deep sleep until the node runs."""
    board = BOARDS.get(scenario.board_kind)
    if not (scenario.deep_sleeps and board and board.deep_sleep):
        return 0
    return round(1000 * board.deep_sleep.wake_mc / board.awake_ma) + board.start_ms


def plan_timing(scenario: Scenario, exchange: Exchange, nodes: int, count: int, interval_s: float) -> StarTiming:
    """`interval_s` is how far apart the signal's rounds are, or 0 if that is unknown.

    The slots take up to half of a round's time, and a guard time before and after them the rest.
    """
    protocol, busy_ms = scenario.protocol, exchange.quickest_ms + exchange.jitter_ms
    lead_ms = boot_ms(scenario) + scenario.sensor.convert_ms + scenario.modem.wake_ms  # from a turn to its report
    answer_share = scenario.duty_cycle * (1 - _SPARE_DUTY) / exchange.answer_ms  # answers a millisecond
    slots_need_ms = 2 * (count * busy_ms + lead_ms) + 1
    needed_ms = max(slots_need_ms, math.ceil(count / answer_share), exchange.spacing_ms)
    period_ms = max(round(1000 * interval_s), math.ceil(needed_ms / 1000) * 1000)
    period_ms = round(1000 * protocol.period_s) if protocol.period_s else period_ms
    if not needed_ms <= period_ms <= 1000 * LONGEST_PERIOD_S:
        why = "slots" if needed_ms == slots_need_ms else f"a duty cycle of {100 * scenario.duty_cycle:g}%"
        most = f"protocol.period_s is {protocol.period_s:g}" if protocol.period_s else "a period is at most 3 days"
        raise PeriodError(most, f"a round of {count} reports needs {math.ceil(needed_ms / 1000)} s, for {why}")
    deadline_ms = min(round(1000 * protocol.deadline_s), period_ms) if protocol.deadline_s else period_ms
    if deadline_ms < slots_need_ms:
        need = f"a round of {count} reports needs {math.ceil(slots_need_ms / 1000)} s"
        raise PeriodError(f"protocol.deadline_s is {protocol.deadline_s:g}", need)
    drift = max(scenario.drift_ppm / 1e6, _LEAST_DRIFT)
    wander = scenario.sleep_drift_ppm / 1e6 or drift  # an RC oscillator's, from one extreme to the other
    guarded = max(_GUARDED_ROUNDS, scenario.selection.heartbeat or 0)
    guard_ms = min(deadline_ms // 4, math.ceil(wander * guarded * period_ms) + busy_ms)
    window_ms = deadline_ms // 2 - lead_ms
    slots = min(nodes, window_ms // busy_ms)
    retry_ms = (RETRY_REPLIES + 1) * exchange.reply_ms + scenario.modem.wake_ms
    wake_ms = 2 * exchange.reply_ms + (TRIES - 1) * retry_ms  # at worst: an offer, and then every try
    slot_ms = min(window_ms // slots, wake_ms + guard_ms // 8)
    return StarTiming(
        modem=scenario.modem,
        period_ms=period_ms,
        deadline_ms=deadline_ms - 1,
        guard_ms=guard_ms,
        slot_ms=slot_ms,
        slots=slots,
        most_a_round=max(count, min(slots, int(answer_share * period_ms))),
        jitter_ms=exchange.jitter_ms,
        patience_ms=scenario.modem.turn_ms + exchange.jitter_ms + _HOST_MS,
        drift=drift,
        wander=wander,
        duty_cycle=scenario.duty_cycle,
        last_try_ms=2 * guard_ms + slots * slot_ms + lead_ms + WATCH_TRIES * retry_ms,
    )
