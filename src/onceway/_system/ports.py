"""Whether a port could be listened on. Nothing is connected to, so whatever holds it is left in peace."""

import socket


def origin(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def obstacle(host: str, port: int) -> OSError | None:
    """Why the bridge could not listen there, if anything would keep it from that."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        return error
    except TypeError:  # a name that cannot be encoded
        return OSError("that is no host name")
    return None
