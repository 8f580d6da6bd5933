"""What the Windows task runs: `serve` on the home that is given in Base64, with its output in a file."""

import base64
import os
import sys
from pathlib import Path

from onceway._cli.main import main
from onceway._system.services import log_file

if __name__ == "__main__":
    home = Path(base64.b64decode(sys.argv[1]).decode())
    os.environ["ONCEWAY_HOME"] = str(home)
    sys.argv[1:] = ["serve"]
    sys.stdout = sys.stderr = log_file(home).open("a", encoding="utf-8", buffering=1)
    main()
