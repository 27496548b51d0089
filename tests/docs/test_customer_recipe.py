"""The recipe for a customer's life, with the admin and the customer on different replicas."""

import csv
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

from tests.docs.examples import BACKGROUND_SERVER, ROOT, jobs_of
from tests.docs.reader import Reader, link_programs
from tests.server.site import audit
from tests.support.needs import needs_program


@needs_program("curl")
@needs_program("openssl")
def test_it_passes_on_two_replicas_with_one_postgresql(postgres, serve, tmp_path, monkeypatch):
    jobs = jobs_of(ROOT / "docs/customers.md")
    [(setting_up, *steps)] = [job for job, _ in jobs if "state.db" in job[0].code]
    monkeypatch.chdir(tmp_path)
    (programs := tmp_path / "bin").mkdir()
    store = postgres.new_database()
    ports = {str(port := urlsplit(store).port): port}
    with Reader(ports, PATH=str(link_programs(programs))) as reader:
        code = BACKGROUND_SERVER.sub("", setting_up.code)
        reader.run(setting_up._replace(code=code.replace("state.db", store)))
        office, front = (serve(None, "--config", "streamapi.toml") for _ in range(2))
        ports |= {"8080": office.port, "8081": front.port}
        for step in steps:
            reader.run(
                step._replace(code=step.code.replace("8080/v1/datasets", "8081/v1/datasets"))
            )

    def told(name):
        lines = map(json.loads, Path(name).read_text().splitlines())
        return [word for line in lines if (word := line.get("ident") or line.get("code"))]

    assert told("trial.ndjson") == ["UAL1", "reconfigured"]
    assert told("paid.ndjson") == ["UAL1", "DAL1", "DAL2", "unauthorized"]
    assert (len(audit(office, "change")), audit(office), audit(front, "change")) == (6, [], [])
    revoked = front.request("/v1/datasets", key=json.loads(Path("first.json").read_text())["key"])
    assert revoked.json()["detail"] == "the API key is not valid"
    rows = list(csv.reader(re.findall("^acme,.*", Path(f".{steps[-1].place}").read_text(), re.M)))
    assert [sum(int(row[column]) for row in rows) for column in (3, 4)] == [3, 5]
