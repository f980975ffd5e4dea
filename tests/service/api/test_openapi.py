import subprocess

import pytest
from pydantic import TypeAdapter

from lossforge.api.examples import JOBS
from lossforge.schemas.specs import JobSpec
from tests.support.deliveries import deliveries_csv
from tests.support.servers import clean_environment
from tests.support.service import SCRIPTS, Service, ok

# Names that exist, so that generated requests get past the first look-up.
CONFIG = """
[parameters]
"path.ref" = "eta"
"path.name" = "eta"

[[operations]]
include-name = "POST /v1/jobs"
parameters = {{ "body.dataset" = "{dataset}", "body.target" = "minutes", "body.objective.loss" = "huber" }}

[[operations]]
include-name = ["GET /v1/datasets/{{id}}", "DELETE /v1/datasets/{{id}}"]
parameters = {{ "path.id" = "{dataset}" }}

[[operations]]
include-name = ["GET /v1/jobs/{{id}}", "GET /v1/jobs/{{id}}/events", "GET /v1/jobs/{{id}}/output"]
parameters = {{ "path.id" = "{job}" }}
"""


def test_every_route_is_described_with_its_errors(service):
    for path, operations in ok(service.http.get("/openapi.json"))["paths"].items():
        for operation in operations.values():
            assert operation.get("description") or operation["summary"], path
            if path.startswith("/v1"):
                assert {"401", "403", "429"} <= operation["responses"].keys(), path
                assert "ErrorBody" in str(operation["responses"]["401"])


@pytest.mark.parametrize("example", JOBS)
def test_the_examples_are_valid_specs(example):
    assert TypeAdapter(JobSpec).validate_python(JOBS[example]["value"]).dataset


def test_schemathesis_finds_no_server_error_and_no_answer_that_the_document_lacks(tmp_path, bundle):
    """On a service of its own, since it makes and deletes things. An alias and a queued job keep what it needs."""
    with Service(tmp_path, workers=0, log_level="debug") as service:
        spec = service.spec(deliveries_csv(), "minutes", "squared")
        service.submit(spec)
        job = ok(service.http.post(f"/v1/jobs/{service.submit(spec)['id']}/cancel"))
        ok(service.send("/v1/models/eta/versions", bundle))
        ok(service.http.put("/v1/models/eta/aliases/kept", json={"version": 1}))
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(dataset=spec["dataset"], job=job["id"]))
        checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
        command = [SCRIPTS / "schemathesis", "run", f"{service.url}/openapi.json", "--checks", checks]
        command += ["--header", f"Authorization: Bearer {service.key}", "--generation-deterministic"]
        command += ["--phases", "examples,coverage,fuzzing", "--max-examples", "15", "--suppress-health-check", "all"]
        ended = subprocess.run(command, cwd=tmp_path, env=clean_environment(), capture_output=True, text=True)
        assert ended.returncode == 0, (ended.stdout[-6000:], service.lines(level="error"))
        assert len(service.lines(event="request")) > 500
