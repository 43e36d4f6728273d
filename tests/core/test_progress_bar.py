import sys
from types import ModuleType

from cltutor.core.progress import make_progress_bar


def test_a_bar_uses_stdout_only_in_a_notebook(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    assert list(make_progress_bar("building", "ab", disable=False)) == ["a", "b"]
    assert ["building" in text for text in capsys.readouterr()] == [False, True]
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    make_progress_bar("building", total=2, disable=False).close()
    assert ["building" in text for text in capsys.readouterr()] == [True, False]
