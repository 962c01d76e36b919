"""Every verb of an analyst once, on a small sheet and on a service of this process's own, whose port it prints."""

import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np

import pv_tf
from tests import map_server
from tests.drawing import BOXES, EAST, NORTH, UTM, box_mask, ground_box, painted, write_layer, write_raster
from tests.helpers import call


def run(verb, *arguments):
    assert call(verb, *arguments) == 0, verb


def use_page(address):
    def ask(path, body=None):
        headers = {"Origin": address.rsplit("/", 2)[0], "Content-Type": "application/json"}
        with urlopen(Request(address + path, body, headers)) as reply:
            return reply.read()

    while b'"is_loading":true' in ask("state"):
        time.sleep(0.2)
    for path in ("", "queue?name=all&skip=0&count=9", "picture?left=0&top=0&side=20&pixels=64"):
        ask(path)
    ask("rebuild", b"{}")


folder, model = Path(sys.argv[1]), f"--model={sys.argv[2]}"
grain = np.random.default_rng(0).integers(-9, 10, (224, 256, 1))
sheet = write_raster(folder / "sheet.tif", (painted(box_mask()) + grain).astype(np.uint8))
area = write_layer(folder / "area.gpkg", [ground_box(5, 5, 250, 220)])
(folder / "plants.csv").write_text(f"x,y,kwp,date\n{EAST + 9},{NORTH - 11},21,2023-01-01\n")
register = (f"--register_crs={UTM}", "--flown=2024")
first, second = folder / "first", folder / "second"

run("predict", sheet, model, f"--output={first}")
published = {"ortho": map_server.publish(sheet, folder, "ortho")}
with map_server.serving(map_server.map_proxy(folder, published)) as server:
    print(server.url)
    run("predict", f"{server.url}/service?SERVICE=WMTS", f"--aoi={area}", model, f"--output={second}")
run("audit", second, "--cells=2")
pv_tf.open_map(second).review.decide("pv", ground_box(*BOXES[0]))
run("rebuild", second)
with pv_tf.review_map(second) as page:
    print(page.address)
    use_page(page.address)
run("compare", first, second, f"--output={folder / 'changes'}")
run("match", second, folder / "plants.csv", *register, f"--output={folder / 'matches'}")
run("prepare", second, "--split=1,0,0", f"--output={folder / 'decided'}")
from_register = (f"--register={folder / 'plants.csv'}", *register, model, "--split=1,0,0")
run("prepare", sheet, *from_register, f"--output={folder / 'registered'}")
