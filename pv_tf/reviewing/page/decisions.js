// Making decisions and taking them back.

import { toast } from "./controls.js";
import { change, inTurn } from "./server.js";

// Each step has the `ids` of its rows, a `label`, perhaps a `square`, and `reveal`, which shows where it was made.
const steps = [];

export const ringsOf = (shapes) => shapes.map((shape) => shape.rings);

export function record(path, body, step) {
  return inTurn(async () => {
    const { ids } = await change(path, body);
    steps.push({ ...step, ids });
  });
}

// `choices` are pairs of "replaced", "not_pv" or "pv" and their shapes. They are saved and undone together.
export function decide(choices, step, isDrawn = false) {
  const outlines = Object.fromEntries(choices.map(([verdict, shapes]) => [verdict, ringsOf(shapes)]));
  return record("decide", { ...outlines, is_drawn: isDrawn }, step);
}

export function undo() {
  return inTurn(async () => {
    const step = steps.at(-1);
    if (!step) return toast("This tab has nothing to undo.");
    await change("undo", { ids: step.ids, square: step.square });
    steps.pop();
    toast(`Undone: ${step.label}`);
    await step.reveal();
  });
}
