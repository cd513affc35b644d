import sys

from terminal import Terminal


def test_long_work_shows_progress_and_ctrl_c_wipes_it():
    command = [sys.executable, "-m", "mbrl_tui", "run", "hex", "--steps", "5", "--runs", "9000000"]
    with Terminal([*command, "--jobs", "1"]) as terminal:
        terminal.wait_for("of 9,000,000 runs")
        terminal.wait_for("left")
        terminal.send("\x03")
        terminal.wait_for("Stopped after")
        assert terminal.wait_for_exit() == 130
        assert "left" not in terminal.text()
