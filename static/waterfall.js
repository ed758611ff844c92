// The waterfall of what each input adds to the risk, or takes from it.

import { draw, plain, token } from "./charts.js";

function refresh() {
  const chart = document.getElementById("waterfall");
  if (!chart) return;
  const { steps, ticks, reach } = JSON.parse(chart.dataset.waterfall);
  const rows = steps.map((_, index) => index);
  const color = (name) => ({ marker: { color: token(name) } });
  const bars = {
    type: "waterfall",
    orientation: "h",
    y: rows,
    x: steps.map((step) => step.size),
    measure: steps.map((step) => (step.total ? "absolute" : "relative")),
    text: steps.map((step) => step.text),
    textposition: "outside",
    textfont: { color: token("ink") },
    constraintext: "none",
    cliponaxis: false,
    width: Math.min(0.62, steps.length / 14),
    increasing: color("raises"),
    decreasing: color("lowers"),
    totals: color("outline"),
    connector: { line: { color: token("outline"), width: 1 } },
  };
  draw(chart, [bars], {
    margin: { l: 8, r: 44, t: 0, b: 8 },
    xaxis: { range: reach, tickvals: ticks.at, ticktext: ticks.text, tickangle: 0 },
    yaxis: {
      range: [steps.length - 0.5, -0.5],
      tickvals: rows,
      ticktext: steps.map((step) => plain(step.label)),
      tickfont: { color: token("ink") },
      ticklabelstandoff: 8,
      showgrid: false,
    },
  });
}

document.addEventListener("bedside:updated", refresh);
refresh();
