"""librdkafka's mock cluster, with a consumer that prints each message of `snmp` as a line of JSON.

    kafka_peer.py                  three brokers
    kafka_peer.py CHAIN KEY        one, behind a front that speaks TLS and SASL

The mock has neither, nor a limit on a message's size. The front adds those, and notes the `acks`
of each produce request. Every user has the password `kafka-secret`.
"""

import base64
import hashlib
import hmac
import json
import socket
import ssl
import struct
import sys
import threading

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

TOPIC = "snmp"
PASSWORD = b"kafka-secret"
MECHANISMS = [b"PLAIN", b"SCRAM-SHA-256", b"SCRAM-SHA-512"]
PRODUCE, METADATA, SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 0, 3, 17, 18, 36
MESSAGE_TOO_LARGE, AUTHENTICATION_FAILED = 10, 58
LARGEST_REQUEST = 4000


def say(line):
    sys.stderr.write(f"{line}\n")


def read_frame(stream):
    size = stream.read(4)
    if len(size) < 4:
        raise ConnectionError
    return stream.read(struct.unpack(">i", size)[0])


def write_frame(stream, frame):
    stream.write(struct.pack(">i", len(frame)) + frame)
    stream.flush()


def string(text):
    return struct.pack(">h", len(text)) + text


def login(mechanism, first):
    """Yields each answer with whether the user is in, and is sent the client's next message."""
    if mechanism == b"PLAIN":
        if first.split(b"\0")[2] == PASSWORD:
            yield b"", True
        return
    name, bare = "sha" + mechanism[-3:].decode(), first.split(b",", 2)[2]
    challenge = b"r=" + bare.split(b",r=")[1] + b"ours,s=" + base64.b64encode(b"salt") + b",i=4096"
    final, proof = (yield challenge, False).split(b",p=")
    transcript = b",".join([bare, challenge, final])
    salted = hashlib.pbkdf2_hmac(name, PASSWORD, b"salt", 4096)
    key = hmac.digest(salted, b"Client Key", name)
    signature = hmac.digest(hashlib.new(name, key).digest(), transcript, name)
    if base64.b64decode(proof) == bytes(a ^ b for a, b in zip(key, signature, strict=True)):
        server_key = hmac.digest(salted, b"Server Key", name)
        yield b"v=" + base64.b64encode(hmac.digest(server_key, transcript, name)), True


class Connection:
    """One client of the front."""

    def __init__(self, broker_port, own_port):
        self.broker = socket.create_connection(("127.0.0.1", broker_port)).makefile("rwb")
        self.addresses = [b"127.0.0.1" + struct.pack(">i", p) for p in (broker_port, own_port)]
        self.mechanism, self.login, self.is_in = None, None, False

    def answer(self, request):
        key, version, _, name_length = struct.unpack_from(">hhih", request)
        head, body = request[4:8], request[10 + name_length :]
        if key == API_VERSIONS:
            ranges = [
                (PRODUCE, 3, 3),
                (METADATA, 0, 4),
                (SASL_HANDSHAKE, 1, 1),
                (API_VERSIONS, 0, 3),
            ]
            ranges.append((SASL_AUTHENTICATE, 0, 0))
            assert version == 3
            items = b"".join(struct.pack(">hhhb", *one, 0) for one in ranges)
            return head + struct.pack(">hb", 0, len(ranges) + 1) + items + struct.pack(">ib", 0, 0)
        if key == SASL_HANDSHAKE:
            self.mechanism = body[2:]
            return head + struct.pack(">hi", 0, len(MECHANISMS)) + b"".join(map(string, MECHANISMS))
        if key == SASL_AUTHENTICATE:
            return head + self.authenticate(body[4:])
        if not self.is_in:
            raise ConnectionError
        if key == PRODUCE:
            (acks,) = struct.unpack_from(">h", body, 2)
            say(f"{self.mechanism.decode()} produces with acks {acks}")
            if len(request) > LARGEST_REQUEST:
                topic_and_partition = body[8 : 8 + 4 + 2 + len(TOPIC) + 4 + 4]
                return (
                    head + topic_and_partition + struct.pack(">hqqi", MESSAGE_TOO_LARGE, -1, -1, 0)
                )
        write_frame(self.broker, request)
        return read_frame(self.broker).replace(*self.addresses)

    def authenticate(self, message):
        try:
            if self.login is None:
                self.login, message = login(self.mechanism, message), None
            reply, self.is_in = self.login.send(message)
        except StopIteration:
            return struct.pack(">hhi", AUTHENTICATION_FAILED, -1, 0)
        return struct.pack(">hhi", 0, -1, len(reply)) + reply


def start_front(broker_port, chain, key):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain, key)
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]

    def serve(client):
        try:
            with context.wrap_socket(client, server_side=True) as secured:
                stream, connection = secured.makefile("rwb"), Connection(broker_port, port)
                while True:
                    write_frame(stream, connection.answer(read_frame(stream)))
        except OSError:
            pass

    def accept():
        while True:
            threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return port


def partition_of(producer, key):
    """Where librdkafka's copy of the Java partitioner puts it, in a topic of the same size."""
    found = []
    producer.produce(
        "other", key=key, on_delivery=lambda _, message: found.append(message.partition())
    )
    producer.flush()
    return found[0]


def main():
    has_front = len(sys.argv) > 1
    producer = Producer({"test.mock.num.brokers": 1 if has_front else 3, "partitioner": "murmur2"})
    ports = [broker.port for broker in producer.list_topics(timeout=60).brokers.values()]
    servers = ",".join(f"127.0.0.1:{port}" for port in ports)
    address = f"127.0.0.1:{start_front(ports[0], *sys.argv[1:])}" if has_front else servers
    say(f"brokers at {address}")

    # The collector is the first to name the topic.
    while TOPIC not in (topics := producer.list_topics(timeout=60).topics):
        threading.Event().wait(0.1)
    consumer = Consumer({"bootstrap.servers": servers, "group.id": "test", "check.crcs": True})
    consumer.assign(
        [TopicPartition(TOPIC, at, OFFSET_BEGINNING) for at in topics[TOPIC].partitions]
    )
    while True:
        message = consumer.poll(1)
        if message is not None and message.error() is None:
            seen = {
                "key": message.key().decode(),
                "partition": message.partition(),
                "expected_partition": partition_of(producer, message.key()),
                "timestamp": message.timestamp()[1],
                "headers": {name: value.decode() for name, value in message.headers()},
                "value": message.value().decode(),
            }
            print(json.dumps(seen), flush=True)


main()
