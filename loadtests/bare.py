"""The pages' peer: a CherryPy handler that returns the same bytes, with CherryPy's defaults.

python -m loadtests.bare PORT FILE
"""

import sys
from pathlib import Path

import cherrypy

from loadtests.server import HOST


def main(port: str, file: str) -> None:
    body = Path(file).read_bytes()

    class Root:
        @cherrypy.expose  # type: ignore[untyped-decorator]
        def index(self) -> bytes:
            return body

    settings = {"environment": "production", "server.socket_queue_size": 1024}
    cherrypy.config.update(settings | {"server.socket_host": HOST, "server.socket_port": int(port)})
    cherrypy.tree.mount(Root())
    cherrypy.engine.start()
    # By default it keeps only ten connections alive.
    cherrypy.server.httpserver.keep_alive_conn_limit = None
    print("ready", flush=True)
    cherrypy.engine.block()


if __name__ == "__main__":
    main(*sys.argv[1:])
