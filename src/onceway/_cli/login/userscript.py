"""`onceway userscript`."""

from pathlib import Path

from onceway._app import kinds
from onceway._app.context import Context
from onceway._cli.output import say, warn
from onceway._cli.parameters import Given
from onceway._core.errors import Problem
from onceway._providers.http import is_loopback
from onceway._providers.sites import transfer
from onceway._providers.tabs import userscripts
from onceway._providers.tabs.pairing import Pairing
from onceway._system import ports
from onceway._system.files import expanded, write_private

_WARNING = (
    "Warning: with these scripts onceway uses your own chat accounts. A site's terms may forbid that, "
    "and accounts used in this way have been restricted. No limit is known to prevent it."
)


def userscript(*, output: Path, context: Given) -> None:
    """Write the scripts for your browser's script manager, each as NAME.user.js.

    They name the running bridge's address, or else the config's. The tab controller holds this home's
    pairing key, so keep it to yourself.

    Example: `onceway userscript --output ~/onceway-scripts`

    Parameters
    ----------
    output
        The folder to write them to. It is made if it is not there.
    """
    origin = _bridge_origin(context)
    providers = context.config.providers.values()
    key = Pairing.of(context.home.path).key
    scripts = userscripts.scripts(origin, key, filter(kinds.in_tab, providers))
    folder = expanded(output)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, text in (scripts | transfer.scripts(origin, providers)).items():
        write_private(path := folder / f"{name}.user.js", text.encode())
        say(str(path))
    warn(f"They are for the bridge at {origin}. Install them in Tampermonkey, Violentmonkey or Userscripts.")
    warn("To use a tab, open the site, sign in, and press the onceway button at the bottom right.")
    warn(_WARNING)


def _bridge_origin(context: Context) -> str:
    if running := context.home.address():
        return running
    config = context.config
    if config.port == 0:
        raise Problem("The bridge has no fixed port. Set `port` in the config, or first run `onceway serve`.")
    host = config.host if is_loopback(config.host) else "127.0.0.1"
    return ports.origin(host, config.port)
