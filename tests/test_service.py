"""The example of a web service answers as its model does."""

import json
import runpy
from http.client import HTTPConnection
from pathlib import Path
from threading import Thread

import pandas as pd
import pytest

import fernwood as fw

SCRIPT = Path(__file__).parents[1] / "examples" / "service" / "serve.py"
VISITS = pd.DataFrame({"age": [20, 30, 70, 80], "town": ["Oslo", "Rome", "Oslo", "Rome"]})


@pytest.fixture
def post():
    model = fw.DecisionTreeClassifier().fit(VISITS, ["no", "no", "yes", "yes"])
    with runpy.run_path(str(SCRIPT))["make_server"](model, 0) as server:
        assert server.server_address[0] == "127.0.0.1"
        Thread(target=server.serve_forever, args=[0.01]).start()

        def post(body, **headers):
            connection = HTTPConnection(*server.server_address, timeout=120)
            connection.request("POST", "/", body, headers)
            with connection.getresponse() as response:
                return response.status, json.load(response)

        yield post
        server.shutdown()


def test_a_record_and_a_list_of_records(post):
    old = {"prediction": "yes", "probabilities": {"no": 0, "yes": 1}}
    assert post('{"age": 75, "town": null}') == (200, [old])
    _, answers = post(VISITS.to_json(orient="records"))
    assert [one["prediction"] for one in answers] == ["no", "no", "yes", "yes"]


@pytest.mark.parametrize(
    "body", ['{"age": "secret", "town": "Oslo"}', '{"town": "secret"}', '"secret"', "secret", "[1]"]
)
def test_a_bad_request_is_refused_without_its_values(post, body):
    status, answer = post(body)
    assert status == 400
    assert "secret" not in answer["error"]


def test_a_long_request_is_refused_unread(post):
    assert post("", **{"Content-Length": "2000000"})[0] == 413
