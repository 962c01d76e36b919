// The queue: a screen of cards at a time, the most kWp in doubt first. Cards stay where they are once decided.

import { cardFor, groundFor, isMiss, markCard, ringsOfGround, showBeside } from "./card.js";
import { allowGlance, attempt, byId, hasGlanced, plural, showCommands } from "./controls.js";
import { decide, ringsOf } from "./decisions.js";
import { get, inTurn, post, state } from "./server.js";

const CARD_SIDES = [130, 170, 220, 300, 420], CAPTION = 25, WIDE_CONTEXT = 3, MOST_IN_LINE = 14;
const QUEUES = { all: "All", arrays: "Arrays", misses: "Near misses" };

export function queueView(frame, { show, showOnMap }) {
  // A screen has its `arrays`, `columns`, `rows` and `cursor`, and `skip`: how many were left undecided before it.
  let screen = null, queue = "all", size = 2, context = 1, isTurning = false, asked = 0;
  const earlier = [], grid = byId("cards");

  function layout() {
    const side = CARD_SIDES[size];
    const fitting = (length, each) => Math.min(Math.max(1, Math.round(length / each)), MOST_IN_LINE);
    const columns = fitting(grid.clientWidth, side);
    return { columns, rows: fitting(grid.clientHeight, grid.clientWidth / columns + CAPTION) };
  }

  function look() {
    const [width, height] = [grid.clientWidth / screen.columns, grid.clientHeight / screen.rows - CAPTION];
    const pixels = Math.min(1024, Math.ceil(Math.max(width, height) * Math.min(devicePixelRatio, 1.5)));
    return { gsd: frame.gsd, aspect: width / height, pixels, context };
  }

  async function load(skip) {
    isTurning = true;
    try {
      const { columns, rows } = layout(), count = columns * rows;
      const ask = () => Promise.all([state.version, get("queue", { name: queue, skip, count: 2 * count })]);
      const [version, packs] = await inTurn(ask), arrays = packs.flatMap(pvMap.unpack);
      screen = { arrays: arrays.slice(0, count), columns, rows, skip, cursor: 0 };
      lay();
      prefetch(arrays.slice(count));
      if (version !== state.version) attempt(update); // the answer may be older than the change
    } finally {
      isTurning = false;
    }
  }

  // The next screen's pictures go into the browser's cache, one by one so that no decision waits behind them.
  async function prefetch(arrays) {
    const laid = screen, itsLook = look(), settled = (image) => image.decode().catch(() => {});
    await Promise.all([...grid.querySelectorAll("img")].map(settled));
    for (const array of arrays) {
      if (screen !== laid) return;
      await settled(pvMap.element("img", { src: groundFor(array, itsLook).address }));
    }
  }

  function lay() {
    allowGlance();
    grid.style.gridTemplate = `repeat(${screen.rows}, minmax(0, 1fr)) / repeat(${screen.columns}, minmax(0, 1fr))`;
    const itsLook = look();
    grid.replaceChildren(...screen.arrays.map((array, at) => cardFor(array, itsLook, {
      choose: () => moveTo(at),
      choices: { Accept: () => judge([["pv", [array]]]), Reject: () => judge([["not_pv", [array]]]), Map: () => showOnMap(array) },
    })));
    mark();
    attempt(() => layBeside([...grid.children], screen.arrays, itsLook));
  }

  async function layBeside(cards, arrays, itsLook) {
    if (!cards.length) return;
    const grounds = arrays.map((array) => groundFor(array, itsLook));
    const others = await post("beside", { shapes: ringsOf(arrays), grounds: grounds.map(ringsOfGround) });
    cards.forEach((card, at) => showBeside(card, pvMap.unpack(others[at]), grounds[at]));
  }

  function mark() {
    screen.arrays.forEach((array, at) => markCard(grid.children[at], array, at === screen.cursor));
    Object.assign(byId("queue-end"), { hidden: screen.arrays.length > 0, textContent: endText() });
    showCommands();
  }

  function endText() {
    if (screen.arrays.length) return "";
    if (screen.skip) return `That was the end of the queue. Press Enter for the ${plural(screen.skip, "picture")} that you skipped.`;
    return state.is_loading ? "Looking for near misses…" : "Nothing is left to decide here. The audit finds what the model missed altogether.";
  }

  function moveTo(at) {
    if (at >= 0 && at < screen.arrays.length) screen.cursor = at;
    mark();
  }

  // A card shows what review.gpkg says of its ground, whoever decided it.
  async function refresh() {
    const { arrays } = screen, number = ++asked;
    const verdicts = arrays.length ? await post("verdicts", { shapes: ringsOf(arrays) }) : [];
    if (number !== asked) return;
    arrays.forEach((array, at) => (array.verdict = verdicts[at]));
    mark();
  }

  // `choices` are pairs of a verdict and arrays. They are undone together.
  async function judge(choices) {
    const place = { screen, cursor: screen.cursor }, arrays = choices.flatMap(([, some]) => some);
    const reveal = async () => {
      if (earlier.includes(place.screen)) earlier.length = earlier.indexOf(place.screen);
      await show("queue");
      await returnTo(Object.assign(place.screen, { cursor: place.cursor }));
    };
    const label = arrays.length === 1 ? (choices[0][0] === "pv" ? "accepting" : "rejecting") : `deciding on ${arrays.length} pictures`;
    for (const array of arrays) array.saving = true;
    mark();
    try {
      await decide(choices, { label, reveal });
      for (const [verdict, some] of choices) for (const array of some) array.verdict = verdict;
    } finally {
      for (const array of arrays) array.saving = false;
      mark();
    }
  }

  function judgeCurrent(verdict) {
    const saved = judge([[verdict, [screen.arrays[screen.cursor]]]]);
    moveTo(screen.cursor + 1);
    return saved;
  }

  const undecided = () => screen.arrays.filter((array) => !array.verdict && !array.saving);

  const asMapped = (array) => (isMiss(array) ? "not_pv" : "pv");

  async function finish(verdictOf) {
    const rest = undecided(), those = (verdict) => rest.filter((array) => verdictOf(array) === verdict);
    const choices = ["not_pv", "pv"].map((verdict) => [verdict, those(verdict)]);
    isTurning = true;
    try {
      if (rest.length) await judge(choices.filter(([, some]) => some.length));
      await next();
    } finally {
      isTurning = false;
    }
  }

  function next() {
    if (!screen.arrays.length) return load(0);
    earlier.push(screen);
    return load(screen.skip + undecided().length);
  }

  function returnTo(shown) {
    screen = shown;
    lay();
    return refresh();
  }

  function resize(by) {
    size += by;
    return load(screen.skip);
  }

  function switchContext() {
    context = context > 1 ? 1 : WIDE_CONTEXT;
    lay();
  }

  function switchQueue() {
    const names = Object.keys(QUEUES);
    queue = names[(names.indexOf(queue) + 1) % names.length];
    earlier.length = 0;
    return load(0);
  }

  function commands() {
    const ready = screen !== null && !isTurning, enabled = ready && screen.arrays.length > 0;
    const step = (key, by) => ({ keys: [key], enabled, repeats: true, run: () => moveTo(screen.cursor + by()) });
    return [
      { keys: ["a"], label: "Accept", enabled, run: () => judgeCurrent("pv") },
      { keys: ["r"], label: "Reject", enabled, run: () => judgeCurrent("not_pv") },
      { keys: ["e"], label: "Map", enabled, run: () => showOnMap(screen.arrays[screen.cursor]) },
      { keys: ["Enter"], hint: "Enter", label: "Rest as mapped", enabled: ready && hasGlanced(), run: () => finish(asMapped) },
      { keys: ["Shift+r"], hint: "⇧R", label: "Reject rest", enabled: enabled && hasGlanced(), run: () => finish(() => "not_pv") },
      { keys: ["n", "PageDown"], label: "Next", enabled: ready, run: next },
      { keys: ["p", "PageUp"], label: "Back", enabled: ready && earlier.length > 0, run: () => returnTo(earlier.pop()) },
      { keys: ["c"], label: "Context", enabled, on: context > 1, run: switchContext },
      { keys: ["+", "="], label: "Larger", enabled: ready && size < CARD_SIDES.length - 1, run: () => resize(1) },
      { keys: ["-"], label: "Smaller", enabled: ready && size > 0, run: () => resize(-1) },
      { keys: ["f"], label: `${QUEUES[queue]}: ${pvMap.number(state.totals.waiting[queue])}`, enabled: ready, run: switchQueue },
      step("ArrowRight", () => 1), step("ArrowLeft", () => -1),
      step("ArrowDown", () => screen.columns), step("ArrowUp", () => -screen.columns),
    ];
  }

  // A screen that is not full takes in what has come since, such as the near misses. Its cards keep their places.
  // Nobody asked for this, so it never locks the keys or puts another screen in the place of the one shown.
  async function update() {
    if (!screen) return load(0);
    await refresh();
    const shown = screen, room = shown.columns * shown.rows - shown.arrays.length;
    if (room <= 0) return;
    const waiting = await get("queue", { name: queue, skip: shown.skip, count: shown.columns * shown.rows });
    const isNew = (array) => !shown.arrays.some((other) => pvMap.isSame(array, other));
    const more = waiting.flatMap(pvMap.unpack).filter(isNew).slice(0, room);
    if (!more.length || shown !== screen || isTurning) return;
    shown.arrays = [...shown.arrays, ...more];
    lay();
  }

  return { section: byId("queue"), commands, enter: update, changed: () => isTurning || attempt(update) };
}
