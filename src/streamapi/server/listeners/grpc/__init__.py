"""This listener serves the gRPC service of schemas/streamapi.proto."""

import os

# Or it logs every stranger's failed handshake. It reads this when first imported.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")

from streamapi.server.listeners.grpc.listener import GrpcListener

__all__ = ["GrpcListener"]
