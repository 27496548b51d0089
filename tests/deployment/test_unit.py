import subprocess
import sys
from pathlib import Path

from tests.support.needs import needs_program

UNIT = Path(__file__).resolve().parents[2] / "docs" / "streamapi.service"


@needs_program("systemd-analyze")
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/streamapi/bin/streamapi", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0
    # An unknown setting is only a warning.
    assert UNIT.name not in done.stdout + done.stderr
