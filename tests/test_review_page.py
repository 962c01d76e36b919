"""Each job of the review page, in Chromium."""

import math
import re
import shutil

import pytest
from playwright.sync_api import expect

import pv_tf
from tests.drawing import ground_box, shaded, write_raster

# By their kWp in doubt: 112, 74 and 100 m², and a near miss of 36 m².
CHANCES = {(20, 30, 70, 80): 0.99, (83, 30, 120, 80): 0.75, (110, 120, 150, 190): 0.8, (200, 10, 230, 40): 0.4}
ODD_NAME = "<img src=x onerror=alert(1)>.tif"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def original(tmp_path_factory, blue_model):
    folder = tmp_path_factory.mktemp("to_review")
    pv_tf.map_imagery(write_raster(folder / ODD_NAME, shaded(CHANCES)), folder / "map", model=blue_model)
    return folder


@pytest.fixture
def found(original, tmp_path):
    return pv_tf.open_map(shutil.copytree(original / "map", tmp_path / "map"))


@pytest.fixture
def server(found):
    with pv_tf.review_map(found.path) as started:
        yield started


@pytest.fixture
def page(server, visit):
    """Once the near misses are there."""
    return ready(visit(server.address))


def ready(page):
    expect(page.locator("#commands")).to_contain_text("All: 4")
    expect(page.locator(".card")).to_have_count(4)
    return page


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def press_when_offered(page, key, label):
    """A key that decides on all that is shown waits for a glance."""
    expect(page.get_by_role("button", name=label)).to_be_enabled()
    press(page, key)


def expect_totals(page, count, area):
    expect(page.locator("#totals")).to_contain_text(re.compile(rf"^{count} arrays{area} m²"))


def expect_cards(page, *words):
    expect(page.locator(".card figcaption span")).to_contain_text(list(words))


def open_whole_map(page):
    """Returns a function from a pixel of the sheet, which is 256 by 224 of 0.2 m, to the screen."""
    with page.expect_response(re.compile("/view")):
        press(page, "2")
    box, bar = page.locator("#map").bounding_box(), page.locator(".leaflet-control-scale-line")
    zoom = round(2 * math.log2(bar.bounding_box()["width"] / float(bar.inner_text().removesuffix(" m")))) / 2
    middle, pixel = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2), 0.2 * 2**zoom
    return lambda column, row: (middle[0] + (column - 128) * pixel, middle[1] + (row - 112) * pixel)


def standing_area(found):
    return found.reviewed(found.findings()).arrays.area.sum()


def test_the_queue_by_keys_and_clicks_and_a_rebuild(page, found):
    expect_totals(page, 3, 286)
    expect(page.locator(".card img").first).not_to_have_js_property("naturalWidth", 0)
    press(page, "r a ArrowRight a")
    expect_cards(page, "rejected", "accepted", "0.99", "accepted")
    assert found.review.decisions().is_pv.tolist() == [False, True, True]
    expect_totals(page, 3, 210)
    expect(page.locator("#doubt")).to_contain_text("18% of the doubt")

    press(page, "z")
    expect_cards(page, "rejected", "accepted", "0.99", "near miss")
    page.locator(".card").nth(2).hover()
    page.locator(".card").nth(2).get_by_text("Reject").click()
    expect_totals(page, 1, 74)

    page.keyboard.down(" ")
    expect(page.locator(".card svg").first).to_be_hidden()
    page.keyboard.up(" ")
    expect(page.locator(".card svg").first).to_be_visible()

    page.click("#rebuild")
    expect(page.locator("#toast")).to_contain_text("1 arrays, 74 m²")
    expect(page.locator("#rebuild")).not_to_have_class("on")
    assert found.layer()["status"].tolist() == ["confirmed"]
    with page.expect_popup() as report:
        page.click("#report")
    expect(report.value.locator("#legend")).to_contain_text("Confirmed or drawn")


def test_screens_are_skipped_finished_and_undone_whole(server, page, found):
    page.set_viewport_size({"width": 640, "height": 520})
    press(page, "+")
    expect(page.locator(".card")).to_have_count(2)
    press(page, "n")
    expect_cards(page, "0.99", "near miss")
    press_when_offered(page, "Enter", "Rest as mapped")
    expect(page.locator("#queue-end")).to_contain_text("2 pictures that you skipped")
    assert found.review.decisions().is_pv.tolist() == [False, True]
    press(page, "z")
    expect_cards(page, "0.99", "near miss")
    assert not len(found.review.decisions().ids)
    press(page, "p")
    expect_cards(page, "0.80", "0.75")
    press_when_offered(page, "Shift+R", "Reject rest")
    expect_totals(page, 1, 100)


def test_an_undo_at_the_queues_end_leaves_the_keys_free_while_the_server_is_slow(page):
    press_when_offered(page, "Enter", "Rest as mapped")
    expect(page.locator("#queue-end")).to_contain_text("Nothing is left")
    page.route(re.compile(r"/queue\?"), lambda never_answered: None)
    press(page, "z")
    expect_cards(page, "0.80", "0.75", "0.99", "near miss")
    press(page, "r")
    expect_cards(page, "rejected", "0.75", "0.99", "near miss")


def test_the_queues_end_takes_in_what_another_tab_undoes(server, page, visit):
    other = ready(visit(server.address))
    press_when_offered(other, "Enter", "Rest as mapped")
    expect_cards(page, "accepted", "accepted", "accepted", "rejected")
    press(page, "n")
    expect(page.locator("#queue-end")).to_contain_text("Nothing is left")
    press(other, "z")
    expect_cards(page, "0.80", "0.75", "0.99", "near miss")
    expect(page.locator("#queue-end")).to_be_hidden()


def test_drawing_correcting_and_rejecting_an_area(page, found):
    at = open_whole_map(page)

    def click(*places):
        for place in places:
            page.mouse.click(*at(*place))

    def expect_area(area):
        expect(page.locator("#detail")).to_contain_text("Click an outline")
        assert standing_area(found) == pytest.approx(area, abs=4)

    click((45, 55))
    expect(page.locator("#detail")).to_contain_text(ODD_NAME)
    press(page, "e")
    page.mouse.move(*at(70, 80))
    page.mouse.down()
    page.mouse.move(*at(70, 110), steps=3)
    page.mouse.up()
    press(page, "Enter")
    expect_area(286 + 30)

    press(page, "b")
    click((180, 120), (210, 160), (226, 148))
    expect_area(316 + 40)
    press(page, "d")
    click((10, 150), (60, 150), (60, 200), (10, 150))
    expect_area(356 + 50)
    press(page, "x")
    click((78, 20), (160, 20), (160, 200), (78, 200))
    press(page, "Enter")
    expect_area(406 - 186)
    expect(page.locator("#toast")).to_contain_text("2 arrays")

    page.reload()  # which forgets the history, so the rejection is taken back on the map
    page.wait_for_load_state("networkidle")
    click((140, 100))
    press(page, "Delete")
    expect(page.locator("#toast")).to_contain_text("taken back")
    expect_area(406)


def test_the_audit_from_the_draw_to_its_total(page, found):
    press(page, "3")
    page.fill("#draw input", "9")
    page.click("#draw button")
    expect(page.locator("#audit h2")).to_contain_text("Square 1 of")
    count = len(found.review.squares().shapes)
    found.review.decide("not_pv", ground_box(0, 0, 125, 90))
    expect_totals(page, 1, 112)
    for number in range(count):
        expect(page.locator("#audit h2")).to_have_text(f"Square {number + 1} of {count}")
        if number == 2:
            pv_tf.rebuild_map(found.path)
            assert "The audit has only begun" in (found.path / "report.html").read_text()
        press_when_offered(page, "Enter", "Square is right")
    expect(page.locator("#audited")).to_contain_text(re.compile(f"Audited: 20 kWp.*{count} squares"))
    assert pv_tf.rebuild_map(found.path, threshold=0.3)["audited"]["area_m2"] == pytest.approx(112, abs=1)


def test_a_square_offers_its_arrays_and_can_be_undone(page, found):
    pv_tf.audit_map(found.path, cells=2, side=500)
    press(page, "3")
    expect(page.locator("#detail")).to_contain_text("Unreviewed array")
    press(page, "r")
    expect_totals(page, 2, 174)
    press_when_offered(page, "Enter", "Square is right")
    expect(page.locator("#squares .done")).to_have_count(1)
    press(page, "z")
    expect(page.locator("#squares .done")).to_have_count(0)
    assert not found.review.squares().columns["done"].any() and len(found.review.decisions().ids) == 1


def test_two_tabs_agree_and_nothing_unsaved_is_shown_as_made(server, page, visit, found):
    other = ready(visit(server.address))
    press(page, "r")
    press(other, "ArrowRight a")
    for tab in (page, other):
        expect_cards(tab, "rejected", "accepted", "0.99", "near miss")
    server.close()
    press(other, "r")
    expect(other.locator("#toast")).to_contain_text("The server has stopped")
    expect_cards(other, "rejected", "accepted", "0.99", "near miss")
    assert len(found.review.decisions().ids) == 2


def test_missing_imagery_is_named_and_can_be_pointed_to(tmp_path, mapped, visit):
    folder = mapped(write_raster(tmp_path / "in/a.tif", shaded(CHANCES))).folder
    (tmp_path / "in").rename(tmp_path / "moved")
    with pv_tf.review_map(folder) as server:
        expect(visit(server.address).locator("#banner")).to_contain_text("--imagery=FOLDER")
    with pv_tf.review_map(folder, imagery=tmp_path / "moved") as server:
        page = ready(visit(server.address))
        press(page, "a")
        expect_cards(page, "accepted")
        expect(page.locator("#banner")).to_be_hidden()
        (tmp_path / "moved/a.tif").write_bytes(b"")
        press(page, "c")
        expect(page.locator("#toast")).to_contain_text("a.tif")


def test_a_picture_shows_which_of_its_neighbours_are_mapped(page):
    neighbours = page.locator(".card").nth(1).locator("path.beside")
    expect(neighbours).to_have_count(1)
    press(page, "c")
    expect(neighbours).to_have_count(2)
