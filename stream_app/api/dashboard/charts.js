import { html, note, svg } from "./elements.js";

// Each row is a label, a caption, and the parts of its bar as [size, class].
export function bars(rows, longest) {
  longest ??= Math.max(1, ...rows.map((row) => row.parts.reduce((sum, [size]) => sum + size, 0)));
  const part = ([size, kind = ""]) => {
    const node = html("span", { class: kind });
    node.style.width = `${(100 * size) / longest}%`;
    return node;
  };
  return html("div", { class: "bars" }, rows.map((row) => [
    html("span", {}, row.label),
    html("div", { class: "bar" }, row.parts.map(part)),
    html("span", { class: "faint" }, row.caption),
  ]));
}

export function trendChart(trend, [low, high]) {
  if (!trend) return note("This needs ratings from more than one day.");
  const [left, right, top, bottom] = [34, 472, 8, 172];
  const times = trend.days.map(Date.parse);
  const x = (time) => left + ((right - left) * (time - times[0])) / (times.at(-1) - times[0] || 1);
  const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low);
  const line = (name) => trend[name][0] !== null && svg("polyline", {
    class: name,
    points: trend[name].map((value, i) => `${x(times[i])},${y(value)}`).join(" "),
  });
  const rules = steps([low, high]).map((value) => [
    svg("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, value),
  ]);
  return [
    svg("svg", { viewBox: "0 0 480 196", role: "img", "aria-label": "Score and average by day" },
      rules, line("averages"), line("scores"),
      svg("text", { x: left, y: 192 }, trend.days[0]),
      svg("text", { x: right, y: 192, "text-anchor": "end" }, trend.days.at(-1))),
    html("p", {},
      html("span", { class: "scores" }, "━ our score"), " \u2003",
      html("span", { class: "averages" }, "╍ the plain average")),
  ];
}

export const steps = ([low, high]) =>
  [0, 1, 2, 3, 4].map((step) => +(low + ((high - low) * step) / 4).toPrecision(4));
