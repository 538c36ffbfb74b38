"""The stand-ins for the SX1262 and ESP-NOW: with other people's drivers, and with faulty ones."""

import pytest

from sparsemote.hardware.lora import Lora
from sparsemote_hil.ether import Ether
from tests.support.others_drivers import Wired, lorarf, lorarf_send

SIZES = [1, 17, 21, 24, 64, 255]
# By bandwidth and spreading factor, as Semtech's own sx126x_driver gives them.
AIRTIMES_MS = {
    (125, 7): [25.856, 51.456, 56.576, 61.696, 118.016, 399.616],
    (125, 8): [51.712, 92.672, 102.912, 113.152, 215.552, 707.072],
    (125, 9): [103.424, 164.864, 185.344, 205.824, 390.144, 1250.304],
    (125, 10): [206.848, 329.728, 370.688, 370.688, 698.368, 2295.808],
    (125, 11): [413.696, 659.456, 741.376, 823.296, 1560.576, 5001.216],
    (125, 12): [827.392, 1318.912, 1482.752, 1482.752, 2793.472, 9019.392],
    (500, 7): [6.464, 12.864, 14.144, 15.424, 29.504, 99.904],
    (500, 8): [12.928, 23.168, 25.728, 28.288, 53.888, 176.768],
    (500, 9): [25.856, 41.216, 46.336, 51.456, 97.536, 312.576],
    (500, 10): [51.712, 82.432, 92.672, 92.672, 174.592, 573.952],
    (500, 11): [103.424, 164.864, 164.864, 185.344, 328.704, 1045.504],
    (500, 12): [206.848, 288.768, 329.728, 329.728, 616.448, 1927.168],
}


@pytest.fixture
def ether():
    with Ether(2) as ether:
        yield ether


def listen(wired, lora):
    lora.request(lora.RX_CONTINUOUS)
    while wired.busy():
        pass


@pytest.mark.parametrize(("bandwidth_khz", "factor"), AIRTIMES_MS)
def test_time_on_air_is_semtechs(ether, bandwidth_khz, factor):
    wired, expected = Wired(ether, 0), pytest.approx(AIRTIMES_MS[bandwidth_khz, factor])
    lorarf(wired, factor=factor, bandwidth_khz=bandwidth_khz)
    assert [Lora(factor, bandwidth_khz, 868).airtime_ms(size) for size in SIZES] == expected
    assert [1000 * wired.chip.airtime_s(size) for size in SIZES] == expected


def test_lorarf_sends_and_receives(ether):
    sender, receiver = Wired(ether, 0), Wired(ether, 1)
    sending, receiving = lorarf(sender), lorarf(receiver)
    listen(receiver, receiving)
    receiver.chip.strength_dbm = -97
    for data in (bytes(range(21)), b"and another"):
        lorarf_send(sending, data)
        assert receiving.wait(60)
        assert (receiving.status(), receiving.get(receiving.available())) == (receiving.STATUS_RX_DONE, data)
    assert (sending.status(), receiving.packetRssi()) == (sending.STATUS_TX_DONE, -97)
    assert (ether.frames[0].dbm, ether.frames[0].ends_s - ether.frames[0].starts_s) == (14, pytest.approx(0.056576))
    assert sender.chip.complaints == receiver.chip.complaints == []


@pytest.mark.parametrize(
    "other", [{}, {"mhz": 866.7}, {"factor": 8}, {"bandwidth_khz": 500}, {"sync_word": 0x34}, {"tcxo": False}]
)
def test_only_a_chip_that_is_set_alike_hears(ether, other):
    receiver = Wired(ether, 1)
    receiving = lorarf(receiver, **other)
    listen(receiver, receiving)
    lorarf_send(lorarf(Wired(ether, 0)), b"x")
    assert bool(receiving.getIrqStatus() & receiving.IRQ_RX_DONE) == (not other)


def test_nothing_is_radiated_without_the_antenna_switch(ether):
    wired = Wired(ether, 0)
    lorarf_send(lorarf(wired, switch=False), b"x")
    assert (ether.frames, wired.chip.complaints) == ([], ["it sent with the antenna switched to the receiver"])


@pytest.mark.parametrize(("warm", "mode", "microamps"), [(4, "warm sleep", 0.6), (0, "sleep", 0.16)])
def test_only_a_warm_sleep_keeps_the_settings(ether, warm, mode, microamps):
    wired = Wired(ether, 0)
    lora = lorarf(wired, sync_word=0x34)
    lora.sleep(warm)
    wired.chip.meter.read()
    assert wired.busy()
    seconds, charge_mc = wired.chip.meter.read()
    assert 1000 * charge_mc / seconds[mode] == pytest.approx(microamps)
    lora.wake()
    assert lora.readRegister(lora.REG_LORA_SYNC_WORD_MSB, 2) == ((0x34, 0x44) if warm else (0x14, 0x24))
    lora.setTx(0)
    assert ("failed" in str(wired.chip.complaints)) == (not warm)


def test_a_command_is_lost_while_the_chip_is_busy_or_in_the_wrong_mode(ether):
    wired = Wired(ether, 0)
    lora = lorarf(wired)
    listen(wired, lora)
    lora.setSleep(0)
    assert (wired.chip.mode, wired.chip.complaints) == ("rx", ["8400 failed: the chip is in rx"])
    lora.sleep(lora.SLEEP_COLD_START)
    wired.exchange(b"\x8a\1")  # which does wake it
    assert (wired.chip.settings.lora, wired.chip.complaints[1:]) == (False, ["8a01 came while BUSY was high"])


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("link.add_peer(everyone)", "NOT_INIT"),
        ("link.active(True); link.send(everyone, b'x')", "NOT_FOUND"),
        ("link.active(True); link.add_peer(everyone); link.add_peer(everyone)", "EXIST"),
        ("link.active(True); link.add_peer(everyone); link.send(everyone, b'x')", "ESPNOW_IF"),
        ("wifi.active(True); link.active(True); link.add_peer(everyone); link.send(everyone, bytes(1471))", "ARG"),
    ],
)
def test_espnow_refuses_what_the_port_does(bench, code, error):
    board = bench(kind="esp32")
    board.exec("import espnow, network; wifi, link, everyone = network.WLAN(), espnow.ESPNow(), bytes([255] * 6)")
    with pytest.raises(Exception, match=error):
        board.exec(code)


@pytest.mark.parametrize(("hold", "mode"), [(True, "sleep"), (False, "standby")])
def test_an_s3s_light_sleep_wakes_the_sx1262_unless_nss_is_held(bench, hold, mode):
    board = bench(kind="heltec-wsl3")
    board.exec(
        "nss, spi = Pin(8, Pin.OUT, value=1), machine.SoftSPI(sck=Pin(9), mosi=Pin(10), miso=Pin(11))\n"
        f"time.sleep_ms(4); nss(0); spi.write(b'\\x84\\0'); nss(1); nss.init(hold={hold})\n"
        "time.sleep_ms(1); machine.lightsleep(5)"
    )
    assert board.stand_in.sx1262.mode == mode
