"""A test's own server listens on loopback for as long as a `with` block lasts."""

import socketserver
import threading


class LoopbackServer(socketserver.ThreadingTCPServer):
    def __init__(self, handler=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.stopping = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.stopping.set()
        self.shutdown()
        self.server_close()
