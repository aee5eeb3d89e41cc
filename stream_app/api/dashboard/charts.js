// Bars, the line of a score over time, and a score among the grades' ranges.

/** @import { Trend } from "#api" */
/** @import { Content, View } from "./view.js" */
/** @typedef {{ label: Content, parts: [size: number, kind?: string][], caption: string }} Bar */

import { badge, note } from "./elements.js";
import { h } from "./view.js";
import { fixed } from "./words.js";

/** @type {(rows: Bar[], longest?: number) => View} */
export function bars(rows, longest) {
  const full =
    longest ??
    Math.max(1, ...rows.map(({ parts }) => parts.reduce((sum, [size]) => sum + size, 0)));
  return h(
    "div",
    { class: "bars" },
    rows.map(({ label, parts, caption }) => [
      h("span", {}, label),
      h(
        "div",
        { class: "bar" },
        parts.map(([size, kind]) =>
          h("span", { class: kind, style: `width: ${(100 * size) / full}%` }),
        ),
      ),
      h("span", { class: "faint" }, caption),
    ]),
  );
}

/** @type {(scale: number[]) => number[]} */
export const steps = ([low, high]) =>
  [0, 1, 2, 3, 4].map((step) => +(low + ((high - low) * step) / 4).toPrecision(4));

/** @type {(borders: number[], tier: number | null) => View} */
export const ranges = (borders, tier) =>
  h(
    "ol",
    { class: "ranges", "aria-label": "The scores that earn each grade" },
    [1, 2, 3, 4, 5].map((grade) =>
      h(
        "li",
        { "aria-current": grade === tier && "true" },
        badge(grade),
        grade > 1 ? `from ${fixed(borders[grade - 2])}` : `under ${fixed(borders[0])}`,
      ),
    ),
  );

/** @type {(trend: Trend | null, scale: number[]) => Content} */
export function trendChart(trend, [low, high]) {
  if (!trend) return note("This needs ratings from more than one day.");
  const [left, right, top, bottom] = [34, 472, 8, 172];
  const times = trend.days.map((day) => Date.parse(day));
  const span = times[times.length - 1] - times[0] || 1;
  /** @param {number} value */
  const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low);
  /** @param {"averages" | "scores"} name */
  const line = (name) =>
    h("polyline", {
      class: name,
      points: trend[name]
        .flatMap((value, i) =>
          value === null
            ? []
            : `${left + ((right - left) * (times[i] - times[0])) / span},${y(value)}`,
        )
        .join(" "),
    });
  const rules = steps([low, high]).map((value) => [
    h("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    h("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, value),
  ]);
  return [
    h(
      "svg",
      { viewBox: "0 0 480 196", role: "img", "aria-label": "Score and average by day" },
      rules,
      line("averages"),
      line("scores"),
      h("text", { x: left, y: 192 }, trend.days[0]),
      h("text", { x: right, y: 192, "text-anchor": "end" }, trend.days.at(-1)),
    ),
    h(
      "p",
      { class: "row" },
      h("span", { class: "scores" }, "━ its score"),
      h("span", { class: "averages" }, "╍ the plain average"),
    ),
  ];
}
