// The map over the job's own imagery, on which arrays are chosen, drawn and corrected. The audit uses it too.

import { attempt, byId, plural, showCommands, toast } from "./controls.js";
import { decide } from "./decisions.js";
import { change, get, inTurn, pictureAddress, state } from "./server.js";
import { drawing, reshaping } from "./sketch.js";

const { element, isSame } = pvMap;
const TILE = 256, PAN_PIXELS = 200;
const LAYERS = {
  rejected: { name: "Rejected ground", stroke: "#ff5d52", fill: "#ff5d521c", dash: [4, 3] },
  misses: { name: "Near miss", stroke: "#ffc233", dash: [5, 3] },
  unreviewed: { name: "Unreviewed array", stroke: pvMap.PINK },
  accepted: { name: "Accepted array", stroke: pvMap.GREEN },
};

function imagery(frame) {
  const Tiles = L.TileLayer.extend({
    getTileUrl({ x, y, z }) {
      const side = TILE / 2 ** z;
      return pictureAddress(x * side, y * side, (side * (TILE + 1)) / TILE, TILE + 1); // the overlap hides seams
    },
  });
  const maxNativeZoom = Math.ceil(Math.log2(2 / frame.gsd));
  return new Tiles("", { bounds: pvMap.toBounds(frame.bounds), minZoom: -30, maxNativeZoom, updateWhenZooming: false });
}

// `host` has `view()`, `show(name)`, `isBare()`, and for the audit `square()` and `paintOver(pen)`.
export function groundView(frame, host) {
  const options = { keyboard: false, doubleClickZoom: false, boxZoom: false, trackResize: false, zoomSnap: 0.5 };
  const map = pvMap.create(byId("map"), frame, options), tiles = imagery(frame);
  const overlay = pvMap.overlay(map, paint);
  let layers = {}, chosen = null, tool = null, asked = 0;

  function paint(pen) {
    for (const [name, { shapes, dots }] of host.isBare() ? [] : Object.entries(layers)) {
      pen.dots(dots, LAYERS[name].stroke);
      pen.shapes(shapes.filter((shape) => !isSame(shape, tool?.replaced)), LAYERS[name]);
    }
    host.paintOver(pen);
    const marked = tool ? { rings: tool.preview() } : !host.isBare() && chosen;
    if (marked) {
      pen.outline(marked, { stroke: "#000000b0", width: 4 }); // or it would be lost on a white roof
      pen.outline(marked, { stroke: tool?.verdict === "not_pv" ? LAYERS.rejected.stroke : "#ffffff" });
    }
  }

  async function refresh() {
    map.addLayer(tiles); // not before the first place is known, or the whole job would be read for nothing
    const seen = map.getBounds().pad(0.2), number = ++asked;
    const answer = await get("view", { left: seen.getWest(), top: seen.getSouth(), right: seen.getEast(), bottom: seen.getNorth() });
    if (number !== asked) return;
    const unpacked = (name) => pvMap.unpack(answer[name].shapes).map((shape) => Object.assign(shape, { layer: name }));
    layers = Object.fromEntries(Object.keys(LAYERS).map((name) => [name, { shapes: unpacked(name), dots: answer[name].dots }]));
    const same = allShapes().find((shape) => isSame(shape, chosen));
    choose(same ?? (host.square() && undecided()[0]) ?? null); // so that no small one in a square is overlooked
  }

  // In the audit's square, or else in sight; the arrays before the near misses.
  function undecided() {
    const within = pvMap.toBounds(host.square()?.bounds ?? pvMap.seenBounds(map));
    const shapes = [layers.unreviewed, layers.misses].flatMap((layer) => layer?.shapes ?? []);
    return shapes.filter(({ bounds }) => within.overlaps(pvMap.toBounds(bounds)));
  }

  function chooseNext() {
    const shapes = undecided();
    choose(shapes[(shapes.indexOf(chosen) + 1) % shapes.length] ?? null);
  }

  const allShapes = () => Object.values(layers).flatMap(({ shapes }) => shapes).reverse();

  function choose(shape) {
    chosen = shape;
    const heading = LAYERS[shape?.layer]?.name ?? "Array";
    const advice = element("p", {}, tool?.advice ?? "Click an outline to decide on it. Draw a missed array with B or D.");
    byId("detail").replaceChildren(chosen && !tool ? pvMap.arrayFigures(heading, chosen) : advice);
    overlay.repaint();
    showCommands();
  }

  function goTo({ bounds }, padding, maxZoom = Math.log2(4 / frame.gsd)) {
    map.invalidateSize({ animate: false }).fitBounds(pvMap.toBounds(bounds), { padding: [padding, padding], maxZoom, animate: false });
  }

  async function judge(choices, label, isDrawn) {
    const [view, centre, zoom] = [host.view(), map.getCenter(), map.getZoom()];
    const reveal = () => host.show(view).then(() => map.setView(centre, zoom, { animate: false }));
    await decide(choices, { label, reveal }, isDrawn);
  }

  function judgeChosen(verdict) {
    const shape = chosen;
    choose(null);
    return judge([[verdict, [shape]]], verdict === "pv" ? "accepting" : "rejecting", false);
  }

  function takeBack() {
    const ids = [chosen.decision];
    choose(null);
    return inTurn(() => change("undo", { ids })).then(() => toast("That rejection is taken back."));
  }

  function use(next) {
    tool?.close();
    tool = next;
    choose(chosen);
  }

  const toolEvents = {
    changed() {
      overlay.repaint();
      showCommands();
    },
    finish: () => attempt(save),
  };
  const correct = () => use({ ...reshaping(map, chosen, frame.gsd, toolEvents), verdict: "pv", replaced: chosen });
  const draw = (key, verdict, isRectangle) => () => {
    const replaced = verdict === "pv" ? tool?.replaced : null;
    use(null);
    use({ ...drawing(map, isRectangle, toolEvents), key, verdict, replaced });
  };

  // If saving fails, the outline stays, to be tried again.
  async function save() {
    const used = tool, outline = [used.verdict, [{ rings: used.rings() }]], before = state.totals.count;
    if (used.isSaving) return;
    used.isSaving = true;
    try {
      if (used.replaced) await judge([["replaced", [used.replaced]], outline], "correcting", true);
      else await judge([outline], used.verdict === "pv" ? "drawing" : "rejecting an area", true);
    } finally {
      used.isSaving = false;
    }
    if (used.verdict === "not_pv") toast(`Rejected that area, and ${plural(Math.max(before - state.totals.count, 0), "array")} with it.`);
    chosen = null;
    if (tool === used) use(null);
  }

  function commands() {
    const isArray = chosen !== null && chosen.layer !== "rejected";
    const pan = (key, x, y) => ({ keys: [key], repeats: true, run: () => map.panBy([x * PAN_PIXELS, y * PAN_PIXELS], { animate: false }) });
    const forTool = () => [
      { keys: ["Enter"], hint: "Enter", label: "Save", enabled: tool.isWhole(), run: save },
      { keys: ["Escape"], hint: "Esc", label: "Cancel", run: () => use(null) },
      { keys: ["Backspace", "z", "Ctrl+z"], hint: "⌫", label: tool.stepBack && "Last corner", run: tool.stepBack ?? (() => use(null)) },
    ];
    const forChosen = () => [
      chosen?.layer === "rejected"
        ? { keys: ["Delete", "Backspace"], hint: "Del", label: "Take back", run: takeBack }
        : { keys: ["a"], label: "Accept", enabled: isArray, run: () => judgeChosen("pv") },
      { keys: ["r"], label: "Reject", enabled: isArray, run: () => judgeChosen("not_pv") },
      { keys: ["e"], label: "Correct", enabled: isArray, run: correct },
      { keys: ["j"], label: "Next outline", repeats: true, run: chooseNext },
    ];
    return [
      ...(tool ? forTool() : forChosen()),
      { keys: ["b"], label: "Rectangle", on: tool?.key === "b", run: draw("b", "pv", true) },
      { keys: ["d"], label: "Draw", on: tool?.key === "d", run: draw("d", "pv", false) },
      { keys: ["x"], label: "Reject area", on: tool?.key === "x", run: draw("x", "not_pv", false) },
      { keys: ["+", "="], run: () => map.zoomIn() }, { keys: ["-"], run: () => map.zoomOut() },
      pan("ArrowLeft", -1, 0), pan("ArrowRight", 1, 0), pan("ArrowUp", 0, -1), pan("ArrowDown", 0, 1),
    ];
  }

  byId("legend").append(...Object.values(LAYERS).map(({ name, stroke, dash }) => {
    const swatch = element("i");
    Object.assign(swatch.style, { color: stroke, borderStyle: dash ? "dashed" : "solid" });
    return element("li", {}, swatch, name);
  }));
  map.on("click", ({ latlng }) => tool || choose(pvMap.shapeAt(map, latlng, allShapes(), 10) ?? null));
  new ResizeObserver(() => byId("ground").hidden || map.invalidateSize({ animate: false })).observe(byId("map"));
  map.on("moveend", () => byId("ground").hidden || attempt(refresh));
  return { commands, refresh, goTo, choose, repaint: overlay.repaint, isBusy: () => tool !== null, leave: () => use(null) };
}
