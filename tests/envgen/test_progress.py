import sys

import pytest

from envgen import progress as module


def test_a_log_gets_plain_lines_and_only_when_work_is_slow(capsys, monkeypatch):
    with module.progress("Frames", 2000) as advance:
        advance(500)
        assert capsys.readouterr() == ("", "")
        monkeypatch.setattr(module, "LOG_SECONDS", 0)
        advance(1000)
    assert capsys.readouterr() == ("", "Frames: 1,500 of 2,000\n")


def test_a_terminal_gets_a_bar_whose_label_stays_text(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with module.progress("[/bold] run", 7) as advance:
        advance(3)
    captured = capsys.readouterr()
    assert captured.out == ""
    assert "[/bold] run" in captured.err
    assert "3/7" in captured.err


def test_an_interrupt_that_lands_in_a_finaliser_stops_the_work_at_its_next_step():
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    steps = []
    with pytest.raises(KeyboardInterrupt), module.progress("Frames", 3) as advance:
        for step in range(3):
            steps.append(step)
            Interrupted()
            advance()
    assert steps == [0]
