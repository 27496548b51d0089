"""The audit log says where each request came from."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

_LONGEST_FORWARDED_FOR = 200


@dataclass(slots=True)
class Requester:
    """A transport makes one for each request, and what is learned later is filled in."""

    transport: str
    address: str | None
    forwarded_for: str | None = None  # The client may have made it up.
    request_id: str = field(default_factory=lambda: f"{random.getrandbits(64):016x}")
    user: str | None = None
    is_counted: bool = False  # as usage
    has_left: Callable[[], bool] = lambda: False

    def audit_fields(self) -> dict[str, str | None]:
        fields = {
            "request_id": self.request_id,
            "transport": self.transport,
            "client": self.address,
            "user": self.user,
        }
        if self.forwarded_for:
            # Proxies append, so the end is the part to trust.
            fields["forwarded_for"] = self.forwarded_for[-_LONGEST_FORWARDED_FOR:]
        return fields
