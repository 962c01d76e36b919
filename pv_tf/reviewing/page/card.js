// One picture of the queue, with the outline over it.

import { button } from "./controls.js";
import { pictureAddress } from "./server.js";

const { element, number } = pvMap;
const LEAST_SHEET_PIXELS = 110, ROOM = 1.5, SVG = "http://www.w3.org/2000/svg";
const WORDS = { pv: "✓ accepted", not_pv: "✗ rejected", corrected: "✎ corrected" };

export const isMiss = (array) => ["faint", "no_core"].includes(array.status);

// The square of ground to show. `look` has the sheets' `gsd`, and the cards' `aspect`, `pixels` and `context`.
export function groundFor({ bounds }, look) {
  const [width, height] = [bounds[2] - bounds[0], bounds[3] - bounds[1]];
  const needed = Math.max(width / Math.min(look.aspect, 1), height * Math.max(look.aspect, 1)); // a card crops it
  const side = Math.max(ROOM * needed, LEAST_SHEET_PIXELS * look.gsd) * look.context;
  const [left, top] = pvMap.middleOf({ bounds }).map((middle) => middle - side / 2);
  return { left, top, side, address: pictureAddress(left, top, side, look.pixels) };
}

export const ringsOfGround = ({ left, top, side }) => [[left, top, left + side, top, left + side, top + side, left, top + side]];

function pathOf(array, { left, top }) {
  const path = document.createElementNS(SVG, "path");
  const fromCorner = (ring) => ring.map((value, at) => (value - (at % 2 ? top : left)).toFixed(2)).join(" ");
  path.setAttribute("d", array.rings.map((ring) => `M${fromCorner(ring)}Z`).join(""));
  return path;
}

function outline(array, ground) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${ground.side} ${ground.side}`);
  svg.setAttribute("preserveAspectRatio", "xMidYMid slice");
  svg.append(pathOf(array, ground));
  return svg;
}

export function showBeside(card, others, ground) {
  const paths = others.map((other) => pathOf(other, ground));
  for (const path of paths) path.classList.add("beside");
  card.querySelector("svg").prepend(...paths);
}

export function cardFor(array, look, { choose, choices }) {
  const ground = groundFor(array, look);
  const buttons = Object.entries(choices).map(([label, run]) => button({ tabIndex: -1 }, run, label));
  const image = element("img", { src: ground.address, alt: "", draggable: false });
  const picture = element("div", { className: "picture" }, image, outline(array, ground), element("div", { className: "choices" }, ...buttons));
  const size = array.kwp == null ? array.source : `${number(array.kwp, array.kwp < 100 ? 1 : 0)} kWp`;
  const title = [array.area_m2 && `${number(array.area_m2)} m²`, `confidence ${number(array.confidence, 2)}`, array.source];
  const caption = element("figcaption", { title: title.filter(Boolean).join(", ") }, element("b", {}, size), element("span"));
  return element("figure", { onmousedown: choose }, picture, caption);
}

export function markCard(card, array, isCurrent) {
  const marks = ["card", array.verdict, isMiss(array) && "miss", array.saving && "saving", isCurrent && "current"];
  card.className = marks.filter(Boolean).join(" ");
  const standing = WORDS[array.verdict] ?? (isMiss(array) ? "near miss" : number(array.confidence, 2));
  card.querySelector("span").textContent = array.saving ? "saving…" : standing;
}
