"""The page's requests. No request names a file: pictures are asked for by their ground."""

import math
from pathlib import Path
from typing import Any

import flask
import numpy as np
import shapely

from pv_tf.core.errors import PvTfError, one_line, require
from pv_tf.geo.access import gdal_environment
from pv_tf.geo.layers import repair
from pv_tf.register.illustrations import as_jpeg
from pv_tf.register.layout import REPORT_FILE
from pv_tf.register.painter import FAR, Frame
from pv_tf.register.report import WEB_FOLDER
from pv_tf.reviewing.desk import Desk
from pv_tf.reviewing.guard import guard
from pv_tf.reviewing.sitting import Sitting

PAGE_FOLDER = Path(__file__).with_name("page")
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}  # Windows' own list is often wrong
FILES = {path.name: path for folder in (PAGE_FOLDER, WEB_FOLDER) for path in folder.rglob("*") if path.suffix in TYPES}
MOST_BYTES, MOST_CARDS, LARGEST_PICTURE, FARTHEST = 64 << 20, 400, 1024, 1e10


def number(name: str, least: float = -FARTHEST, most: float = FARTHEST) -> float:
    value = flask.request.args.get(name, math.nan, float)
    require(least <= value <= most, f"{name} must be a number from {least:g} to {most:g}")
    return value


def sent(name: str, kind: type, default: Any = None) -> Any:
    body = flask.request.get_json()
    value = body.get(name, default) if isinstance(body, dict) else None
    require(isinstance(value, kind), f"{name} must be of type {kind.__name__}")
    return value


def sent_shapes(name: str) -> np.ndarray:
    """Each is a list of rings, and each ring a flat list of x and y. One that crosses itself is repaired."""
    try:
        outlines = [[np.array(ring, float).reshape(-1, 2) for ring in rings] for rings in sent(name, list, [])]
        require(all((np.abs(ring) < FARTHEST).all() for rings in outlines for ring in rings), "a point is out of reach")
        shapes = repair(np.array([shapely.Polygon(shell, holes) for shell, *holes in outlines], object))
    except (TypeError, ValueError) as error:
        raise PvTfError(f"{name} must be outlines ({one_line(error)})") from None
    require(shapely.area(shapes).all(), "that outline has no area; draw it again")
    return shapes


def make_app(sitting: Sitting, token: str) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    guard(app, token)
    page = flask.Blueprint("page", __name__, url_prefix=f"/{token}")
    add_questions(page, sitting)
    add_changes(page, sitting)
    app.register_blueprint(page)
    for kind in (PvTfError, OSError):
        app.register_error_handler(kind, lambda error: ({"error": str(error)}, 400))
    return app


def add_questions(page: flask.Blueprint, sitting: Sitting) -> None:
    @page.get("/", defaults={"name": "index.html"})
    @page.get("/files/<name>")
    def file(name: str) -> flask.Response:
        path = FILES.get(name) or flask.abort(404)
        return flask.Response(path.read_bytes(), mimetype=TYPES[path.suffix])

    @page.get("/frame")
    def frame() -> dict[str, Any]:
        desk = sitting.desk
        return desk.chart.frame() | {"name": sitting.path.name, "has_crs": bool(desk.folder.description.crs)}

    @page.get("/state")
    def state() -> dict[str, Any]:
        return sitting.state()

    @page.get("/queue")
    def queue() -> list[dict[str, Any]]:
        skip, count = int(number("skip", 0)), int(number("count", 1, MOST_CARDS))
        return sitting.desk.answers.queue(flask.request.args.get("name", ""), skip, count)

    @page.post("/verdicts")
    def verdicts() -> list[str | None]:
        return sitting.desk.answers.verdicts(sent_shapes("shapes"))

    @page.post("/beside")
    def beside() -> list[dict[str, Any]]:
        return sitting.desk.answers.beside(sent_shapes("shapes"), sent_shapes("grounds"))

    @page.get("/view")
    def view() -> dict[str, Any]:
        box = shapely.box(*map(number, ("left", "top", "right", "bottom")))
        require(box.area, "a view must have an area")
        return sitting.desk.answers.view(box)

    @page.get("/audit")
    def audit() -> dict[str, Any]:
        return sitting.desk.answers.audit(sitting.desk.covered_km2)

    @page.get("/picture")
    def picture() -> flask.Response:
        desk, pixels = sitting.desk, int(number("pixels", 1, LARGEST_PICTURE))
        frame = Frame(number("left"), number("top"), number("side", 0.1) / pixels, pixels, pixels)
        with gdal_environment():
            if frame.scale < FAR * desk.chart.gsd:
                desk.note_missing_imagery(frame.box)
            content = as_jpeg(desk.painter.picture(frame))
        return flask.Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    @page.get("/report")
    def report() -> flask.Response:
        require(sitting.has_rebuilt, "rebuild first")  # the report that the folder came with may be a stranger's
        policy = {"Content-Security-Policy": "sandbox allow-scripts allow-modals"}
        return flask.Response((sitting.path / REPORT_FILE).read_bytes(), mimetype="text/html", headers=policy)


def add_changes(page: flask.Blueprint, sitting: Sitting) -> None:
    """Each answers only once the change is on disk."""

    def with_state(**answer: Any) -> dict[str, Any]:
        return answer | {"state": sitting.state()}

    def desk_as_seen() -> Desk:
        desk = sitting.desk
        require(sent("edition", str) == desk.edition, "the map has been made anew; load this page again")
        return desk

    @page.post("/decide")
    def decide() -> dict[str, Any]:
        desk = desk_as_seen()
        replaced, rejected, accepted = map(sent_shapes, ("replaced", "not_pv", "pv"))
        return with_state(ids=desk.decide(replaced, rejected, accepted, sent("is_drawn", bool, False)))

    @page.post("/done")
    def done() -> dict[str, Any]:
        return with_state(ids=desk_as_seen().finish_square(sent("square", int)))

    @page.post("/undo")
    def undo() -> dict[str, Any]:
        ids = sent("ids", list, [])
        require(all(isinstance(each, int) and abs(each) < 1 << 63 for each in ids), "ids must be whole numbers")
        sitting.desk.undo(ids, sent("square", int, 0) or None)
        return with_state()

    @page.post("/squares")
    def squares() -> dict[str, Any]:
        sitting.draw_squares(sent("cells", int))
        return with_state()

    @page.post("/rebuild")
    def rebuild() -> dict[str, Any]:
        return with_state(message=sitting.rebuild())
