"""An OTLP/HTTP receiver on OpenTelemetry's own messages. It prints each point and log as JSON.

Given a word, it rejects the logs that have it as the value of an attribute, in a partial success.
"""

import gzip
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics


def plain(value):
    which = value.WhichOneof("value")
    return which and getattr(value, which)


def attributes(message):
    found = {pair.key: plain(pair.value) for pair in message.attributes}
    assert len(found) == len(message.attributes), "a key comes twice"
    return found


def decode(kind, body):
    request = kind.FromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "a field is unknown, or of the wrong type"
    return request


def points(body):
    for resource in decode(metrics.ExportMetricsServiceRequest, body).resource_metrics:
        for metric in (one for scope in resource.scope_metrics for one in scope.metrics):
            data = getattr(metric, metric.WhichOneof("data"))
            properties = {k: v for k, v in MessageToDict(data).items() if k != "dataPoints"}
            for point in data.data_points:
                yield {
                    "resource": attributes(resource.resource),
                    "name": metric.name,
                    "unit": metric.unit,
                    "data": {metric.WhichOneof("data"): properties},
                    "attributes": attributes(point),
                    "time": point.time_unix_nano,
                    "value": plain(point),
                    "flags": point.flags,
                }


def log_records(body):
    for resource in decode(logs.ExportLogsServiceRequest, body).resource_logs:
        for record in (one for scope in resource.scope_logs for one in scope.log_records):
            yield {
                "resource": attributes(resource.resource),
                "event": record.event_name,
                "severity": [record.severity_text, record.severity_number],
                "body": plain(record.body),
                "attributes": attributes(record),
                "time": record.time_unix_nano,
            }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        assert self.headers["Content-Type"] == "application/x-protobuf"
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        response = logs.ExportLogsServiceResponse()
        for item in {"/v1/metrics": points, "/v1/logs": log_records}[self.path](body):
            if any(word in item["attributes"].values() for word in sys.argv[1:]):
                response.partial_success.rejected_log_records += 1
                response.partial_success.error_message = "not welcome here"
            else:
                sys.stdout.write(json.dumps(item) + "\n")
        sys.stdout.flush()
        reply = response.SerializeToString()
        self.send_response(200)
        self.send_header("Content-Type", "application/x-protobuf")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"listening on 127.0.0.1:{server.server_port}", file=sys.stderr, flush=True)
server.serve_forever()
