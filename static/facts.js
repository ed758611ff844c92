// The calibration plot of a Model Facts page, and its way back.

import { draw, token } from "./charts.js";

const chart = document.getElementById("calibration");
const { predicted, observed, below, above } = JSON.parse(chart.dataset.calibration);
const top = 1.05 * Math.max(...predicted, ...observed.map((rate, bin) => rate + above[bin]));
const axis = (text) => ({ title: { text }, range: [0, top], ticksuffix: "%" });

draw(
  chart,
  [
    { x: [0, top], y: [0, top], mode: "lines", line: { color: token("outline"), dash: "dot", width: 1.5 } },
    {
      x: predicted,
      y: observed,
      mode: "markers",
      cliponaxis: false,
      marker: { color: token("accent"), size: 8 },
      error_y: { array: above, arrayminus: below, color: token("accent"), thickness: 1.5, width: 0 },
    },
  ],
  { xaxis: axis("Predicted risk"), yaxis: axis("Had the outcome") },
);

const back = document.getElementById("back");
back?.addEventListener("click", () => history.back());
if (history.length === 1) back?.remove();
