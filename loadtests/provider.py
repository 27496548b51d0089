"""An OpenID Connect provider on loopback, which signs whatever it is asked to."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa


class MockProvider:
    def __init__(self) -> None:
        self.keys: dict[str, Any] = {"rsa": rsa.generate_private_key(65537, 2048)}
        self.is_down = False
        self.fetches = 0  # of the keys
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.send_response(503 if provider.is_down else 200)
                self.end_headers()
                self.wfile.write(json.dumps(provider._document(self.path)).encode())

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.settings = f'[server.jwt]\nissuer = "{self.url}"\naudience = "streamapi"\n'
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add_key(self, key_id: str) -> None:
        self.keys[key_id] = ec.generate_private_key(ec.SECP256R1())

    def sign(
        self, sub: str | None, key_id: str = "rsa", ttl: int = 600, named: str = "", **claims: Any
    ) -> str:
        """A claim of None is left out. `named` is a key id for the header to give instead."""
        usual = {"iss": self.url, "aud": "streamapi", "sub": sub, "exp": int(time.time()) + ttl}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        header = {"kid": named or key_id}
        return jwt.encode(claims, self.keys[key_id], _algorithm(key_id), header)

    def _document(self, path: str) -> dict[str, Any]:
        if path == "/.well-known/openid-configuration":
            return {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        self.fetches += 1
        return {
            "keys": [
                jwt.get_algorithm_by_name(_algorithm(name)).to_jwk(key.public_key(), as_dict=True)
                | {"kid": name}
                for name, key in self.keys.items()
            ]
        }


def _algorithm(key_id: str) -> str:
    return "RS256" if key_id == "rsa" else "ES256"
