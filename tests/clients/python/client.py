"""A small termd client on grpcio."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

from termd.v1 import daemon_pb2_grpc, pauses_pb2_grpc, terminals_pb2_grpc
from termd.v1.common_pb2 import Caller, Holder, Page
from termd.v1.daemon_pb2 import HoldLeaseRequest
from termd.v1.resources_pb2 import Terminal
from termd.v1.terminals_pb2 import ListRequest, StartRequest


class Client:
    def __init__(self, socket: str, cwd: str) -> None:
        # grpcio would send the socket's path as :authority, and the daemon resets a stream with an invalid one.
        self.channel = grpc.insecure_channel(f"unix:{socket}", options=[("grpc.default_authority", "localhost")])
        self.daemon = daemon_pb2_grpc.DaemonServiceStub(self.channel)
        self.terminals = terminals_pb2_grpc.TerminalServiceStub(self.channel)
        self.pauses = pauses_pb2_grpc.PauseServiceStub(self.channel)
        self.caller = Caller(cwd=cwd)

    @contextmanager
    def lease(self) -> Iterator[Holder]:
        """Whatever is tied to this holder ends with the block, or with this process."""
        stream = self.daemon.HoldLease(HoldLeaseRequest())
        try:
            yield Holder(lease_id=next(stream).lease_id)
        finally:
            stream.cancel()

    def start(self, command: list[str], holder: Holder) -> Terminal:
        request = StartRequest(
            caller=self.caller, command=command, env=os.environ, holder=holder, request_id=str(uuid.uuid4())
        )
        terminal: Terminal = self.terminals.Start(request).terminal
        return terminal

    def pages(self, size: int) -> Iterator[list[Terminal]]:
        """The live terminals, oldest first."""
        token = ""
        while True:
            reply = self.terminals.List(ListRequest(caller=self.caller, page=Page(size=size, token=token)))
            yield list(reply.terminals)
            if not (token := reply.next_page_token):
                return


def error_info(error: grpc.RpcError) -> ErrorInfo | None:
    """The reason and hint of an error that termd made; None for one from the transport."""
    status = rpc_status.from_call(error) if isinstance(error, grpc.Call) else None
    info = ErrorInfo()
    return info if status and any(detail.Unpack(info) for detail in status.details) else None
