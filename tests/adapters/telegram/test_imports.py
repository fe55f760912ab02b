"""What loading the adapter costs."""

import subprocess
import sys


def test_the_adapter_loads_no_cryptography_and_leaves_it_for_others_to_import():
    program = (
        "import sys, adapters.telegram.config, scheduler\n"
        "config = adapters.telegram.config.TelegramConfig(token='1:a')\n"
        "config.connect(scheduler.SystemClock(), print)\n"
        "assert 'telegram' in sys.modules\n"
        "assert 'cryptography' not in sys.modules\n"
        "import cryptography.hazmat.primitives.hashes"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
