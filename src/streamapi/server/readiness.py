"""This route tells a load balancer whether every dataset can be served."""

from streamapi.errors import StreamError
from streamapi.server.exchange import Request, Response


def readiness(request: Request) -> Response:
    datasets = request.service.datasets.items()
    faults = {name: fault.detail for name, dataset in datasets if (fault := dataset.probe())}
    if not faults:
        return request.json_response({"status": "ok"} | _troubles(request))
    detail = "a dataset cannot be served"
    if _may_know_datasets(request):
        detail = "; ".join(f"{name}: {cause}" for name, cause in faults.items())
    raise StreamError("unavailable", detail)


def _troubles(request: Request) -> dict[str, str]:
    """Replicas share these, so taking one out of service for them would take all."""
    outages = dict.fromkeys(request.service.outages(), "unreachable")
    if not (fault := request.reloads.last.fault):
        return outages
    return outages | {"reload": f"failed: {fault}" if _may_know_datasets(request) else "failed"}


def _may_know_datasets(request: Request) -> bool:
    try:
        return request.caller.user.metrics
    except StreamError:
        return False
