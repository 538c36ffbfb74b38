"""The bundler, on a small package whose results CPython gives by importing its files."""

import importlib
import sys
import traceback
from types import ModuleType

import pytest

from sparsemote.flashing import bundle, flatten, shorten

FILES = {
    "base.py": """
from struct import pack

LOW, HIGH = 1, 2
WIDE = HIGH << 3
TABLE = (1, 2)
_calls = 0

def _scale(value):
    return value * WIDE

def count():
    global _calls
    _calls += 1
    return _scale(_calls)

def sum(values):
    return "not the built-in"

def unused():
    return pack("B", 1)
""",
    "rare.py": """
def fail():
    '''Two lines
    of it.'''
    value = [
        1,
    ]
    raise ValueError(value)
""",
    "main.py": """
from toy.base import LOW, TABLE, WIDE, count
from toy.base import sum as other_sum

TYPE_CHECKING = False
if TYPE_CHECKING:
    import absent

_calls = 10

def _scale(value: "absent.Number", by=WIDE):
    return value - by

class Box:
    LOW = 7
    twice = 2 * LOW

    def get(self, WIDE):
        return LOW, self.twice, WIDE, [LOW for LOW in TABLE], (lambda count: count + WIDE)(3)

def results():
    from toy.base import HIGH as two

    return count(), count(), _scale(_calls, by=3), _scale(1), Box().get(5), sum([1, two]), other_sum([])

def rarely():
    from toy.rare import fail

    fail()
""",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for name, text in FILES.items():
        (tmp_path / "toy" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(flatten, "FOLDER", tmp_path / "toy")
    monkeypatch.setattr(flatten, "PACKAGE", "toy")
    monkeypatch.setattr(bundle, "STARTUP", "toy.main")
    monkeypatch.setattr(bundle, "_BEFORE_IMPORTS", ["import gc"])
    monkeypatch.setattr(bundle, "_FROZEN_PATH", "")
    monkeypatch.setattr(bundle, "_AFTER_IMPORTS", [])
    monkeypatch.setattr(shorten, "STARTUP", "toy.main")
    caches = [
        value for part in (bundle, flatten, shorten) for value in vars(part).values() if hasattr(value, "cache_clear")
    ]
    for cached in caches:
        cached.cache_clear()
    yield tmp_path / "toy"
    for cached in caches:
        cached.cache_clear()
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]


def loaded(joined):
    module = ModuleType("bundled")
    exec(compile(joined.source, "sparsemote_node", "exec"), vars(module))
    module.unfold()
    return module


@pytest.mark.usefixtures("toy")
def test_it_gives_what_the_files_give_without_what_is_unused():
    joined = bundle.bundle([])
    assert loaded(joined).results() == importlib.import_module("toy.main").results()
    assert not any(word in joined.source for word in ("unused", "struct", "absent", "HIGH", "ValueError"))


@pytest.mark.usefixtures("toy")
def test_a_traceback_is_given_the_files_own_lines():
    joined = bundle.bundle([], ["toy.rare"])
    with pytest.raises(ValueError, match="1") as caught:
        loaded(joined).rarely()
    text = bundle.with_sources("".join(traceback.format_exception(caught.value)), joined.lines)
    assert 'File "main.py", line 29, in rarely' in text
    assert 'File "rare.py", line 8, in fail' in text


@pytest.mark.usefixtures("toy")
def test_what_it_lacks_can_be_added():
    module = loaded(bundle.bundle([]))
    ((file, source),) = bundle.additions(["toy.rare", "toy.main"], dir(module))
    exec(source, vars(module))
    assert file == "rare.py"
    with pytest.raises(ValueError, match="1"):
        module.rarely()


SHAPES = """
import sys

WIDE = sys.platform == "wide"

class Settings:
    def __init__(self, kind):
        self.kind = kind

class Base:
    def __init__(self, settings):
        self._settings, self._left, self.right = settings, 1, 2

    def total(self):
        return self._left + 10 * self.right + self._extra()

    def _extra(self):
        return 0

    def never(self):
        return "never called"

class Derived(Base):
    def __init__(self, settings):
        super().__init__(settings)
        self._own, self.names = 300, ["b", "a"]

    def _extra(self):
        return self._own if self._settings.kind == 2 or WIDE else self._other()

    def _other(self):
        return len("other kind")

    def index(self):
        return self.names.index("a") + getattr(self, "right")

def _noted(notes):
    notes.append(1)
    return True

def results():
    settings, notes = Settings(2), []
    if _noted(notes) and settings.kind == 1:
        notes.append("first kind")
    if not notes:
        from toy.rare import fail

        fail("rare branch")
    derived = Derived(settings)
    return Base(settings).total(), derived.total(), derived.index(), notes, settings.kind and 0, WIDE or "narrow"
"""


def test_facts_and_short_names_change_no_result_and_leave_out_what_cannot_run(toy):
    (toy / "main.py").write_text(SHAPES)
    joined = bundle.bundle([], target=bundle.Target((("settings.kind", 2), ("sys.platform", sys.platform))))
    assert loaded(joined).results() == importlib.import_module("toy.main").results() == (21, 321, 3, [1], 0, "narrow")
    assert not any(word in joined.source for word in ("never called", "other kind", "rare branch", "_left", "total"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from toy import base", "import names from base"),
        ("from toy.base import count as tally\ndef f():\n    count = 1\n    return tally()", "count would hide tally"),
    ],
)
def test_what_it_cannot_join_is_refused(toy, text, message):
    (toy / "main.py").write_text(text)
    with pytest.raises(ValueError, match=message):
        bundle.bundle([])
