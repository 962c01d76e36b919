"""`review` without a browser: who may ask, what is kept, and totals that agree with a rebuild."""

import json
import shutil
import subprocess
import time
import zipfile
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import cv2
import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st

import pv_tf
from pv_tf.register.chart import Chart
from pv_tf.reviewing import answers
from pv_tf.reviewing.ledger import Ledger
from pv_tf.reviewing.stock import full_stock
from tests.drawing import box_mask, ground_box, painted, shaded, write_image, write_layer, write_raster
from tests.helpers import PV_TF, ROOT, start

# Two arrays that nearly touch, one apart, and a near miss.
CHANCES = {(20, 30, 70, 80): 0.99, (73, 30, 110, 80): 0.75, (110, 120, 150, 190): 0.8, (200, 10, 230, 40): 0.4}


class PageClient:
    def __init__(self, address):
        self.address = urlsplit(address)

    def send(self, path, body=None, **headers):
        connection = HTTPConnection(self.address.netloc, timeout=60)
        own = {"Origin": f"http://{self.address.netloc}", "Content-Type": "application/json"} if body else {}
        headers = {name: value for name, value in (own | headers).items() if value}
        target = path if path.startswith("/") else self.address.path + path
        connection.request("POST" if body else "GET", target, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read()

    def ask(self, path, body=None):
        status, content = self.send(path, body)
        assert status == 200, content
        return json.loads(content)

    def loaded(self):
        deadline = time.monotonic() + 120
        while (state := self.ask("state"))["is_loading"]:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return state

    def cards(self):
        return self.ask("queue?name=all&skip=0&count=9")

    def decide(self, **cards):
        outlines = {verdict: [rings_of(card)] for verdict, card in cards.items()}
        return self.ask("decide", outlines | {"edition": self.ask("state")["edition"]})

    def middle_of(self, card):
        x, y = np.reshape(rings_of(card)[0], (-1, 2)).mean(axis=0)
        content = self.send("picture?" + urlencode({"left": x - 2, "top": y - 2, "side": 4, "pixels": 32}))[1]
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB)[16, 16]


def rings_of(card):
    points = np.cumsum(np.reshape(card["moves"], (-1, 2)), axis=0) * card["step"]
    return [ring.ravel().tolist() for ring in np.split(points, np.cumsum(card["sizes"])[:-1])]


@pytest.fixture(scope="module")
def original(tmp_path_factory, blue_model):
    folder = tmp_path_factory.mktemp("to_review")
    pv_tf.map_imagery(write_raster(folder / "a.tif", shaded(CHANCES)), folder / "map", model=blue_model)
    return folder / "map"


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "map")


@pytest.fixture(scope="module")
def client(original):
    """For requests that must change nothing."""
    with pv_tf.review_map(original) as server:
        yield PageClient(server.address)
    assert not len(pv_tf.open_map(original).review.decisions().ids)


def test_only_its_own_page_is_answered(client):
    assert client.address.hostname == "127.0.0.1"
    assert client.send("")[0] == client.send("state", Host="localhost:8000")[0] == 200
    undo = {"ids": [1]}
    refused = [
        client.send("/"),
        client.send("/state"),
        client.send(f"/{client.address.path[2:]}state"),
        client.send("state", Host="elsewhere.test"),
        client.send("state", Host="127.0.0.1.elsewhere.test"),
        client.send("state", Origin="http://elsewhere.test"),
        client.send("undo", undo, Origin="null"),
        client.send("undo", undo, Origin="http://127.0.0.1:1"),
        client.send("undo", undo, Origin=None),
    ]
    assert [status for status, _ in refused] == [403] * len(refused)
    assert client.address.path.encode() not in refused[0][1]


@pytest.mark.parametrize("path", ["summary.json", "files/summary.json", "files/../routes.py", "files/..%2Froutes.py"])
def test_no_request_can_name_a_file(client, path):
    assert client.send(path)[0] == 404


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("report", None, "rebuild first"),
        ("picture?left=0&top=0&side=nan&pixels=9", None, "side must be"),
        ("picture?left=0&top=0&side=9&pixels=99999", None, "pixels must be"),
        ("queue?name=other&skip=0&count=1", None, "a queue is one of"),
        ("decide", {"pv": [[[0, 0, 1, 1, 2, 2]]]}, "no area"),
        ("decide", {"pv": [[[0, 0, 9, 0, 9, 9]]]}, "outside the mapped imagery"),
        ("decide", {"pv": [[[0, 0, 9, 0, 9, float("nan")]]]}, "out of reach"),
        ("decide", {"pv": [[["a", 0, 1]], 3]}, "must be outlines"),
        ("decide", {"edition": "earlier"}, "made anew"),
        ("done", {"edition": "earlier", "square": 1}, "made anew"),
        ("undo", {"ids": ["1 OR 1"]}, "whole numbers"),
    ],
)
def test_odd_requests_are_refused_with_their_cause(client, path, body, cause):
    status, content = client.send(path, body and {"edition": client.ask("state")["edition"]} | body)
    assert status == 400 and cause in json.loads(content)["error"]


def test_the_queue_is_in_the_order_of_the_kwp_in_doubt(client):
    client.loaded()
    cards = [card["columns"] for card in client.cards()]
    assert [round(card["area_m2"][0]) for card in cards] == [112, 74, 100, 36]
    assert cards[-1]["status"] == ["faint"]


def test_a_crowded_view_has_the_largest_outlines_and_dots_for_the_rest(client, monkeypatch):
    monkeypatch.setattr(answers, "MOST_OUTLINES", 1)
    edges = dict(zip(("left", "top", "right", "bottom"), client.ask("frame")["bounds"], strict=True))
    arrays = client.ask("view?" + urlencode(edges))["unreviewed"]
    assert round(arrays["shapes"]["columns"]["area_m2"][0]) == 112
    assert np.array(arrays["dots"]) - 2 * [edges["left"], edges["top"]] == pytest.approx([9, 11, 18.3, 11], abs=0.2)


def test_the_command_prints_its_address_first_and_a_kill_loses_nothing(folder):
    process = start(*PV_TF, "review", folder, stdout=subprocess.PIPE)
    try:
        client = PageClient(process.stdout.readline().strip())
        client.loaded()
        client.decide(not_pv=client.cards()[0])
    finally:
        process.kill()
        process.communicate()
    assert pv_tf.rebuild_map(folder)["count"] == 2
    with pv_tf.review_map(folder) as server:  # and what was rebuilt can still be taken back
        client = PageClient(server.address)
        assert client.ask("state")["totals"]["count"] == 2
        client.loaded()
        assert client.ask("undo", {"ids": [1]})["state"]["totals"]["count"] == 3


def test_a_verdict_on_a_card_spares_small_corrections_within_it(folder):
    """Each card was fetched before a tenth of it was decided the other way, so it still shows as undecided."""
    with pv_tf.review_map(folder) as server:
        client, review = PageClient(server.address), pv_tf.open_map(folder).review
        client.loaded()
        array, *_, miss = client.cards()
        review.decide("not_pv", ground_box(110, 120, 150, 127))
        review.decide("pv", ground_box(210, 20, 220, 29))
        before = client.ask("state")["totals"]["area_m2"]
        assert client.decide(pv=array, not_pv=miss)["state"]["totals"]["area_m2"] == pytest.approx(before, abs=0.1)
        # Once they show as decided, another verdict is a change of mind about all of the outline.
        after = client.decide(pv=miss, not_pv=array)["state"]["totals"]["area_m2"]
        assert after == pytest.approx(100 + 74 + 36, abs=0.5)

        review.decide("pv", ground_box(120, 130, 125, 135))
        review.undo(review.decisions().ids[:-1])
        drawn = {"not_pv": [rings_of(array)], "is_drawn": True, "edition": client.ask("state")["edition"]}
        assert client.ask("decide", drawn)["state"]["totals"]["count"] == 2


def test_decisions_made_during_a_rebuild_still_ask_for_one(folder):
    pv_tf.open_map(folder).review.decide("not_pv", ground_box(0, 0, 115, 90))
    (folder / "summary.json").touch()
    with pv_tf.review_map(folder) as server:
        client = PageClient(server.address)
        assert client.ask("state")["needs_rebuild"]
        pv_tf.rebuild_map(folder)
        assert not client.ask("state")["needs_rebuild"]


def test_refusals(folder, client, refusal, tmp_path):
    assert "choose another --port" in refusal("review", folder, f"--port={client.address.port}")
    assert "not a finished map folder" in refusal("review", tmp_path)
    write_layer(folder / "review.gpkg", [ground_box(0, 0, 9, 9)], layer="decisions", verdict=["maybe"])
    assert "feature 1 of the layer decisions needs a verdict" in refusal("review", folder)


def test_what_a_gis_and_a_rebuild_do_meanwhile_is_followed(folder):
    with pv_tf.review_map(folder) as server:
        client, path = PageClient(server.address), folder / "review.gpkg"
        before, card = client.loaded(), client.cards()[0]
        write_layer(path, [ground_box(0, 0, 115, 90)], "EPSG:4326", "decisions", Verdict=["unsure"])
        assert "needs a verdict" in client.ask("state")["problem"]
        assert client.send("decide", {"pv": [rings_of(card)], "edition": before["edition"]})[0] == 400
        path.unlink()
        write_layer(path, [ground_box(0, 0, 115, 90)], "EPSG:4326", "decisions", Verdict=["not_pv"])
        state = client.decide(pv=card)["state"]
        assert (state["problem"], state["totals"]["count"], state["needs_rebuild"]) == ("", 1, True)
        summary = pv_tf.rebuild_map(folder, threshold=0.3)
        state = client.ask("state")
        assert state["edition"] != before["edition"] and state["totals"]["count"] == summary["count"] == 2


@pytest.mark.parametrize("kind", ["degrees", "stack", "another CRS"])
def test_decisions_land_on_their_own_ground(tmp_path, mapped, kind):
    if kind == "degrees":
        write_raster(tmp_path / "in/a.tif", painted(box_mask()), Affine(2.7e-6, 0, 9, 0, -1.8e-6, 48), "EPSG:4326")
    for name in "ab" if kind == "stack" else "":
        write_image(tmp_path / f"in/{name}.png", painted(box_mask()), driver="PNG")
    options = {}
    if kind == "another CRS":
        write_raster(tmp_path / "in/a.tif", painted(box_mask()))
        options = {"output_crs": "EPSG:3035", "aoi": write_layer(tmp_path / "aoi.gpkg", [ground_box(9, 9, 180, 200)])}
    result = mapped(tmp_path / "in", **options)
    count = result.summary["count"]
    with pv_tf.review_map(result.folder) as server:
        client = PageClient(server.address)
        assert client.ask("audit")["squares"]["rings"] == []
        first, second, *_ = client.cards()
        assert all(client.middle_of(card)[2] > 200 for card in (first, second))
        totals = client.decide(pv=first, not_pv=second)["state"]["totals"]
    summary = pv_tf.rebuild_map(result.folder)
    assert summary["review"] == {"decisions": 2, "confirmed": 1, "drawn": 0, "rejected": 1}
    assert (totals["count"], totals["kwp"]) == (count - 1, pytest.approx(summary["kwp"], abs=0.01))


def test_a_map_of_the_first_release_can_be_reviewed(tmp_path):
    zipfile.ZipFile(ROOT / "tests/first_release/written_by_0.2.0.zip").extractall(tmp_path)
    folder = min(tmp_path.rglob("panels.gpkg")).parent
    count = pv_tf.open_map(folder).summary["count"]
    with pv_tf.review_map(folder) as server:
        client = PageClient(server.address)
        assert client.decide(not_pv=client.cards()[0])["state"]["totals"]["count"] == count - 1
        state = client.loaded()
        assert (state["problem"], state["totals"]["count"]) == ("", count - 1)


corners = st.tuples(st.integers(0, 18), st.integers(0, 15), st.integers(1, 9), st.integers(1, 9))
changes = st.one_of(st.tuples(st.sampled_from(["pv", "not_pv"]), corners), st.tuples(st.just("undo"), st.integers(0)))


@settings(max_examples=40)
@given(steps=st.lists(changes, min_size=3, max_size=10))
def test_the_ledger_agrees_with_working_all_of_it_out(original, tmp_path_factory, steps):
    folder, ids = pv_tf.open_map(shutil.copytree(original, tmp_path_factory.mktemp("ledger") / "map")), []
    ledger = Ledger(full_stock(folder), Chart(folder.description.plane), folder.settings.min_area)
    for verdict, where in steps:
        if verdict != "undo":
            x, y, width, height = 12 * np.array(where)
            ids += folder.review.decide(verdict, ground_box(x, y, x + width, y + height))
        elif ids:
            folder.review.undo([ids.pop(where % len(ids))])
        ledger.follow(folder.review)

    def contents(table):
        return sorted(zip(table.columns["status"], shapely.area(table.shapes).round(2), strict=True))

    assert contents(ledger.stock.standing) == contents(full_stock(folder).standing)
    assert ledger.stock.misses.columns["is_open"].sum() == len(folder.near_misses()["id"])
