"""These routes report usage and make tokens."""

import csv
import io
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from streamapi.accounts.ledger import UsageRow
from streamapi.accounts.tokens import Token, TokenRequest
from streamapi.config import Section
from streamapi.config.users import LIMITS
from streamapi.errors import StreamError
from streamapi.query.params import parse_query
from streamapi.server.admin import require_admin
from streamapi.server.audit import log_change
from streamapi.server.exchange import Request, Response

# A grant's other rules would tell what it hides.
_TOLD_OF_A_GRANT = {"delay", "history", "every", "expires"}
# A page must keep to these limits. Its maker's plan and usage are no business of its visitors.
_TOLD_TO_A_BEARER = {"max_streams", "requests_per_minute"}


class UsageQuery(Section):
    month: Annotated[str, Field(pattern=r"^[0-9]{4}-(0[1-9]|1[0-2])$")] | None = Field(
        default=None, description="A month in UTC, such as 2026-01. The default is this one."
    )


class AllUsageQuery(UsageQuery):
    format: Literal["json", "csv"] = Field(default="json", description="The encoding of the body.")


def own_usage(request: Request) -> Response:
    caller, query = request.caller, parse_query(UsageQuery, request.parameters())
    grants = {
        name: grant.model_dump(mode="json", include=_TOLD_OF_A_GRANT & grant.rules)
        for name, grant in caller.user.grants.items()
    }
    account: dict[str, Any] = {"user": caller.name, "grants": grants}
    if caller.identity and isinstance(caller.identity.credential, Token):
        account |= caller.user.model_dump(include=_TOLD_TO_A_BEARER)
        return request.json_response({"account": account})
    rows = _usage(request, query, caller.name)
    account |= caller.user.model_dump(mode="json", include={"plan", "expires", *LIMITS})
    account["bytes_this_month"] = request.service.accounting.meter.bytes_this_month(caller.name)
    return request.json_response({"usage": [row._asdict() for row in rows], "account": account})


def all_usage(request: Request) -> Response:
    require_admin(request)
    query = parse_query(AllUsageQuery, request.parameters())
    rows = _usage(request, query, None)
    if query.format == "json":
        return request.json_response({"usage": [row._asdict() for row in rows]})
    text = io.StringIO()
    csv.writer(text).writerows([UsageRow._fields, *([*map(_as_text, row)] for row in rows)])
    return Response(text.getvalue().encode(), "text/csv; charset=utf-8")


def make_token(request: Request) -> Response:
    caller = request.caller  # before any body is read
    asked = parse_query(TokenRequest, request.parameters())
    token, expires_at, warnings = request.service.site.make_token(caller, asked)
    expires = datetime.fromtimestamp(expires_at, UTC).isoformat(timespec="milliseconds")
    log_change(request.requester, "make_token", {"dataset": asked.dataset, "expires": expires})
    made = {"token": token, "expires": expires}
    return request.json_response(made | {"warnings": warnings} if warnings else made)


def _usage(request: Request, query: UsageQuery, user: str | None) -> list[UsageRow]:
    service = request.service
    if service.config.server.workers > 1 and not service.site.directory.stored:
        raise StreamError("not_found", "several workers can add up their usage only in a store")
    return service.accounting.usage(query.month, user)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run such a name as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
