// Loads Plotly once the page has been painted, and draws every chart in one style.

let loading;

/** The value of a CSS token, such as "accent". */
export const token = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Plotly reads tags and entities in labels. This keeps a label as the text that it is. */
export const plain = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

function loadPlotly() {
  loading ??= new Promise((resolve) => {
    const script = document.createElement("script");
    script.src = document.getElementById("plotly.js-style-global").dataset.script;
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => resolve((loading = undefined)); // The next chart tries again.
    document.head.append(script);
  });
  return loading;
}

/** Draws or redraws a chart. Its figures are also in the page as text, so it need not be live. */
export async function draw(element, traces, layout, config = {}) {
  await painted(); // The numbers never wait for a chart.
  const Plotly = await loadPlotly();
  if (!Plotly || !element.isConnected) return;
  const axis = { fixedrange: true, zeroline: false, gridcolor: "#e9eef1", automargin: true };
  await Plotly.react(
    element,
    traces,
    {
      font: { family: token("font"), size: 12, color: token("muted") },
      margin: { l: 8, r: 8, t: 8, b: 8 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      showlegend: false,
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    },
    { staticPlot: true, responsive: true, displayModeBar: false, ...config },
  );
}
