"""An OTLP receiver on loopback, over HTTP and gRPC, which reads what comes with OpenTelemetry's protobufs."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import grpc
from aiohttp import web
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import add_TraceServiceServicer_to_server
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status


def plain(value):
    held = getattr(value, value.WhichOneof("value"))
    return [plain(each) for each in held.values] if value.HasField("array_value") else held


@dataclass
class Received:
    span: Span
    service: str

    @property
    def said(self):
        return {each.key: plain(each.value) for each in self.span.attributes}

    @property
    def failed(self):
        return self.span.status.code == Status.STATUS_CODE_ERROR


class Collector:
    def __init__(self):
        self.spans, self.headers, self.data = [], [], b""

    @property
    def steps(self):
        return [each for each in self.spans if each.span.kind == Span.SPAN_KIND_SERVER]

    @property
    def attempts(self):
        return [each for each in self.spans if each.span.kind == Span.SPAN_KIND_CLIENT]

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/v1/traces", self._post)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.origin}
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    @contextmanager
    def over_grpc(self):
        """Yields the endpoint."""
        server = grpc.server(ThreadPoolExecutor(1))
        add_TraceServiceServicer_to_server(self, server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.stop(0).wait()

    def Export(self, request, context):
        return self._take(request, dict(context.invocation_metadata()))

    async def _post(self, request):
        answer = self._take(
            service.ExportTraceServiceRequest.FromString(await request.read()), request.headers
        )
        return web.Response(body=answer.SerializeToString(), content_type="application/x-protobuf")

    def _take(self, request, headers):
        self.headers.append(headers)
        self.data += request.SerializeToString()
        for resource in request.resource_spans:
            (name,) = (
                plain(each.value) for each in resource.resource.attributes if each.key == "service.name"
            )
            self.spans += [Received(span, name) for scope in resource.scope_spans for span in scope.spans]
        self.spans.sort(key=lambda each: each.span.start_time_unix_nano)
        return service.ExportTraceServiceResponse()
