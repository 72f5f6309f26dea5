import json
from dataclasses import replace
from pathlib import Path

import pytest
import requests
from hypothesis import HealthCheck, given, settings
from hypothesis_jsonschema import from_schema

from darpan.web.api import rpc
from darpan.web.api.discover import openrpc, reference
from support.automating import on_folder
from support.chat import webhook
from support.installation import LEFT
from support.rpc import FULL_NAMES

LIST = {"jsonrpc": "2.0", "method": FULL_NAMES["list#SavedRuns"]}


def post(api, body, **headers):
    data = body if isinstance(body, bytes) else json.dumps(body)
    return requests.post(f"{api.address}/rpc/json", data, headers=api.headers | headers)


def outcome(response):
    return response["id"], response["error"]["code"] if "error" in response else response["result"]["ok"]


def test_requests_get_the_standard_codes(api):
    expected = [
        (b"{", (None, -32700)),
        (b"\xff", (None, -32700)),
        (b"[" * 100_000, (None, -32700)),
        ([], (None, -32600)),
        (7, (None, -32600)),
        ({**LIST, "id": 1, "jsonrpc": "1.0"}, (1, -32600)),
        ({**LIST, "id": True}, (None, -32600)),
        ({**LIST, "id": 1, "params": None}, (1, -32600)),
        ({"jsonrpc": "2.0", "method": 1}, (None, -32600)),
        ({**LIST, "id": "a", "method": "nothing"}, ("a", -32601)),
        ({**LIST, "id": 1, "params": [1]}, (1, -32602)),
        ({**LIST, "id": 1, "params": {"pageSize": 201}}, (1, -32602)),
        ({**LIST, "id": 1, "params": {"page_size": 1}}, (1, -32602)),
        ([{**LIST, "id": 1}] * 101, (None, -32600)),
        *(({**LIST, "id": each}, (each, True)) for each in (None, 0, "", 1.5, 10**30)),
    ]
    assert [outcome(post(api, body).json()) for body, _ in expected] == [each for _, each in expected]


def test_only_an_absent_id_makes_a_notification(api):
    save = {"jsonrpc": "2.0", "method": FULL_NAMES["save#SavedRun"], "params": {"savedRun": {"id": "new", "key": "id"}}}
    silent = post(api, [save, {**LIST, "method": "nothing"}])
    assert (silent.status_code, silent.content) == (204, b"")
    mixed = post(api, [LIST, {**LIST, "id": 2}, 1]).json()
    assert [outcome(each) for each in mixed] == [(2, True), (None, -32600)]
    assert [each["id"] for each in mixed[0]["result"]["savedRuns"]] == ["new", "orders"]


def test_lists_are_paged_and_searched(api):
    for number in range(5):
        api("save#SavedRun", savedRun={"id": f"bank_{number}", "key": "id"})
    page = api("list#SavedRuns", pageIndex=1, pageSize=3, query="BANK_")
    assert [each["id"] for each in page["savedRuns"]] == ["bank_3", "bank_4"]
    assert page["pagination"] == {"pageIndex": 1, "pageSize": 3, "totalCount": 5, "pageCount": 2}
    assert api("list#SavedRuns", query="%")["savedRuns"] == []


def test_limits_on_body_upload_and_runs_are_refused(darpan, api):
    assert post(api, b" " * (rpc.MAX_BODY + 1)).status_code == 413
    assert post(api, b" " * (2 << 20), login_key="wrong").json()["error"]["code"] == -32001
    assert (
        api.upload("big.csv", b"x" * 1_000_001).status_code
        == api.upload("big.csv", iter([b"x" * 600_000] * 2)).status_code
        == 413
    )
    assert list(darpan.home.glob("data/*/uploads/*")) == []
    runs = [
        api.send("run#SavedRunDiff", savedRunId="orders", file1Text=LEFT, file2Text=LEFT, wait=False) for _ in range(9)
    ]
    assert [getattr(each, "code", None) for each in runs] == [None] * 8 + [-32029]


def test_a_bearer_token_does_what_login_key_does(api):
    bearer, listing = replace(api, bearer=True), {**LIST, "id": 1}
    assert bearer("list#SavedRuns") == api("list#SavedRuns")
    assert post(bearer, json.dumps(listing).encode() + b" " * (2 << 20)).json()["result"]["ok"]
    assert (bearer.upload("a.csv", b"id").status_code, bearer.download("absent.csv").status_code) == (201, 404)
    nobody = replace(api, token=None)
    for header, expected in {f"bearer  {api.token}": True, f"Basic {api.token}": -32001, "Bearer": -32001}.items():
        assert outcome(post(nobody, listing, authorization=header).json()) == (1, expected)
    assert outcome(post(api, listing, authorization="Bearer a-gateways-own").json()) == (1, True)


def test_cors_answers_only_the_allowed_origins(api):
    def allowed(origin):
        asking = {
            "origin": origin,
            "access-control-request-method": "POST",
            "access-control-request-headers": "authorization, login_key",
        }
        answer = requests.options(f"{api.address}/rpc/json", headers=asking)
        return answer.headers["access-control-allow-origin"] if answer.ok else None

    assert [allowed("http://127.0.0.1:8000"), allowed("https://other.example")] == ["http://127.0.0.1:8000", None]


def test_saving_a_space_without_a_url_keeps_the_stored_one(api):
    space = api("save#TenantChatSpace", spaceName="Finance", googleChatWebhookUrl=webhook("a"))["chatSpace"]
    saved = api("save#TenantChatSpace", chatSpaceId=space["chatSpaceId"], spaceName="Treasury", googleChatWebhookUrl="")
    assert saved["chatSpace"] == {**space, "spaceName": "Treasury", "googleChatConfigured": True}


def test_the_reference_in_docs_is_the_generated_one(api):
    assert (Path(__file__).parents[2] / "docs/api-reference.md").read_text("utf-8") == reference()
    assert {each["name"] for each in api("rpc.discover")["methods"]} == set(FULL_NAMES.values())


@pytest.mark.filterwarnings("ignore::hypothesis.errors.HypothesisWarning")
@pytest.mark.system
def test_random_parameters_from_the_schemas_cause_no_internal_error(darpan, api):
    on_folder(darpan)
    real = {"savedRunId": "orders", "automationId": "daily", "fileName": darpan.run()["output"]["id"], "wait": False}
    for method in sorted(openrpc()["methods"], key=lambda each: "delete#" in each["name"]):
        try_at_random(api, method, real)


def try_at_random(api, method, real):
    properties = {each["name"]: each["schema"] for each in method["params"]}
    required = [each["name"] for each in method["params"] if each["required"]]
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    real = {name: value for name, value in real.items() if name in properties}

    @settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(from_schema({**schema, "components": openrpc()["components"]}))
    def check(params):
        for each in (params, params | real):
            assert getattr(api.send(method["name"], **each), "code", None) != -32603

    check()
