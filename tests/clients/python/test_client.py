"""termd from grpcio. ../run starts the daemon and this file."""

import os
import re
import socket
import sys
import time
import unittest
from collections.abc import Callable
from pathlib import Path

import grpc
from google.protobuf.duration_pb2 import Duration

from client import Client, error_info
from termd.v1.common_pb2 import Scope
from termd.v1.daemon_pb2 import GetStatusRequest
from termd.v1.daemon_pb2_grpc import DaemonServiceStub
from termd.v1.pauses_pb2 import PauseRequest
from termd.v1.terminals_pb2 import FindOwnerRequest, ReadLogRequest, SendInputRequest, StopRequest, WaitRequest

SCRATCH = os.environ["SCRATCH"]
SOCKET = f"{SCRATCH}/home/termd.sock"
PATIENCE = Duration(seconds=30)
SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print("port", server.getsockname()[1], "is open")
while True:
    server.accept()[0].sendall(b"hello")
"""


class ClientTest(unittest.TestCase):
    def setUp(self) -> None:
        self.client = Client(SOCKET, SCRATCH)
        self.addCleanup(self.client.channel.close)
        self.addCleanup(self.client.terminals.Stop, StopRequest(scope=Scope(all=True)))
        self.holder = self.enterContext(self.client.lease())

    def until(self, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE.seconds
        while not holds():
            self.assertLess(time.monotonic(), deadline, "timed out")
            time.sleep(0.02)

    def wait_for_text(self, terminal: str, text: str) -> None:
        reply = self.client.terminals.Wait(WaitRequest(terminal=terminal, text=text, timeout=PATIENCE))
        self.assertTrue(reply.satisfied)

    def test_a_server_is_found_by_its_port_and_ends_with_its_lease(self) -> None:
        with self.client.lease() as holder:
            server = self.client.start([sys.executable, "-c", SERVER], holder)
            self.wait_for_text(server.id, "is open")
            log = "".join(piece.text for piece in self.client.terminals.ReadLog(ReadLogRequest(terminal=server.id)))
            port = int(re.findall(r"port (\d+)", log)[0])
            with socket.create_connection(("127.0.0.1", port)) as connection:
                self.assertEqual(connection.recv(5), b"hello")
            self.assertEqual(self.client.terminals.FindOwner(FindOwnerRequest(port=port)).terminal.id, server.id)
            self.assertTrue(Path(f"/proc/{server.pid}").exists())
        self.until(lambda: not Path(f"/proc/{server.pid}").exists())

    def test_pages_hold_every_terminal_once_in_order(self) -> None:
        ids = [self.client.start(["sleep", "600"], self.holder).id for _ in range(5)]
        pages = [[terminal.id for terminal in page] for page in self.client.pages(2)]
        self.assertEqual(pages, [ids[:2], ids[2:4], ids[4:]])

    def test_input_is_refused_with_a_reason_until_the_pause_lapses(self) -> None:
        terminal = self.client.start(["sh", "-c", 'read -r line; echo "got $line"'], self.holder)
        typing = SendInputRequest(terminal=terminal.id, data=b"hello", keys=["Enter"])
        with self.client.lease() as holder:
            self.client.pauses.Pause(PauseRequest(scope=Scope(terminals=[terminal.id]), holder=holder))
            with self.assertRaises(grpc.RpcError) as caught:
                self.client.terminals.SendInput(typing)
        info = error_info(caught.exception)
        assert info is not None
        self.assertEqual(caught.exception.code(), grpc.StatusCode.FAILED_PRECONDITION)
        self.assertEqual((info.domain, info.reason), ("termd", "PAUSED"))
        self.assertIn("termctl pauses", info.metadata["hint"])

        self.until(lambda: not next(self.client.pages(1))[0].pause_tokens)
        self.client.terminals.SendInput(typing)
        self.wait_for_text(terminal.id, "got hello")

    def test_the_default_authority_fails_as_the_docs_say(self) -> None:
        with grpc.insecure_channel(f"unix:{SOCKET}") as channel, self.assertRaises(grpc.RpcError) as caught:
            DaemonServiceStub(channel).GetStatus(GetStatusRequest(), timeout=PATIENCE.seconds)
        self.assertEqual(caught.exception.code(), grpc.StatusCode.INTERNAL)
        self.assertIn("RST_STREAM", str(caught.exception.details()))
        self.assertIsNone(error_info(caught.exception))
