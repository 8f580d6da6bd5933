"""A private authority, and a TLS front for a plain server on loopback."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress

import trustme


@asynccontextmanager
async def behind_tls(origin, authority_file):
    """Yields the https origin. The authority's certificate is written to `authority_file`."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(authority_file)
    tasks = set()

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.transport.close()

    async def serve(reader, writer):
        inner = await asyncio.open_connection("127.0.0.1", int(origin.rpartition(":")[2]))
        tasks.update(map(asyncio.create_task, (pipe(reader, inner[1]), pipe(inner[0], writer))))

    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
    try:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for task in tasks:
            task.cancel()
