// Says so wherever a table or a figure is wider than the window.
const overflows = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    target.parentElement.classList.toggle("cut", target.scrollWidth > target.clientWidth + 1);
  }
});
document.querySelectorAll(".scroll").forEach((box) => overflows.observe(box));

// An animation is a sheet of frames behind a window, and a slider chooses the frame.
for (const figure of document.querySelectorAll("[data-film]")) {
  const { columns, size, steps, rate } = JSON.parse(figure.dataset.film);
  const [sheet, button, slider, clock] = figure.querySelectorAll("img, button, input, output");
  const rows = Math.ceil(steps.length / columns);
  let timer = null;
  sheet.parentElement.style.aspectRatio = size.join("/");
  sheet.style.width = `${100 * columns}%`;
  slider.max = steps.length - 1;

  const show = (frame) => {
    const [across, down] = [(frame % columns) / columns, Math.floor(frame / columns) / rows];
    sheet.style.translate = `${-100 * across}% ${-100 * down}%`;
    slider.value = frame;
    clock.value = `${(steps[frame] / rate).toFixed(1)} s, step ${steps[frame]}`;
  };
  const pause = () => {
    clearTimeout(timer);
    timer = null;
    button.textContent = "Play";
  };
  const playFrom = (frame) => {
    show(frame);
    if (frame === steps.length - 1) return pause();
    timer = setTimeout(playFrom, (1000 * (steps[frame + 1] - steps[frame])) / rate, frame + 1);
    button.textContent = "Pause";
  };
  button.addEventListener("click", () =>
    timer ? pause() : playFrom(slider.value === slider.max ? 0 : slider.valueAsNumber),
  );
  slider.addEventListener("input", () => {
    pause();
    show(slider.valueAsNumber);
  });
  show(0);
}

// Plotly draws a 3-D scatter while it is open, since a browser allows only a few at a time.
const asText = (text) => Object.assign(document.createElement("p"), { textContent: text }).innerHTML;

function drawCloud(details, scene, boxes) {
  const [plot, chosen] = details.querySelectorAll(".plot, .chosen");
  const [low, high] = scene.limits;
  const isNarrow = plot.clientWidth < 600;
  const describe = (group, index) => {
    if (!group.elites) return [group.name];
    const [run, cell, score] = group.elites[index];
    const folder = group.runs[run];
    const command = `stepstones replay ${scene.quoted?.[folder] ?? folder} --cell ${cell}`;
    return [group.name, folder, `cell ${cell}, objective ${score}`, command];
  };
  const traces = scene.groups.map((group, number) => {
    const [x, y, z, levels] = [0, 1, 2, 3].map((at) => group.points.map((point) => point[at]));
    const objectives = levels.map((level) => low + ((high - low) * level) / (scene.colours.length - 1));
    const marker = scene.is_height ? { color: group.colour } : { color: objectives, coloraxis: "coloraxis" };
    const text = x.map((_, index) => describe(group, index).slice(0, 3).map(asText).join("<br>"));
    const look = { type: "scatter3d", mode: "markers", hoverinfo: "text", visible: boxes[number].checked };
    return { ...look, x, y, z, text, marker: { size: 3, ...marker } };
  });
  const [xaxis, yaxis, zaxis] = scene.axes.map((axis, index) => ({
    title: { text: asText(axis.label) },
    tickvals: axis.places,
    ticktext: axis.ticks,
    range: index === 1 && scene.downward ? [1, 0] : [0, 1],
  }));
  const distance = isNarrow ? 1.3 : 1;
  const eye = { x: 0.7 * distance, y: -1.8 * distance, z: 1.1 * distance };
  const colorbar = { title: { text: asText(scene.label), side: "right" }, thickness: 12, len: 0.6 };
  const layout = {
    scene: { xaxis, yaxis, zaxis, aspectmode: "cube", camera: { eye } },
    coloraxis: { colorscale: "Viridis", cmin: low, cmax: high, colorbar },
    font: { size: isNarrow ? 10 : 12 },
    margin: { l: 0, r: 0, t: 0, b: 0 },
    showlegend: false,
  };
  Plotly.newPlot(plot, traces, layout, { scrollZoom: false, displayModeBar: false, responsive: true });
  const choose = ({ points: [point] }) => {
    const words = describe(scene.groups[point.curveNumber], point.pointNumber);
    const command = Object.assign(document.createElement("code"), { textContent: words[3] ?? "" });
    chosen.replaceChildren(`${words.slice(0, 3).join("; ")} `, command);
  };
  plot.on("plotly_click", choose);
  // Plotly misses a click that is over before the next frame is drawn.
  plot.on("plotly_hover", (hovered) => (plot.onclick = () => choose(hovered)));
  plot.on("plotly_unhover", () => (plot.onclick = null));
}

for (const details of document.querySelectorAll("details.cloud")) {
  const scene = JSON.parse(details.querySelector("script").textContent);
  const plot = details.querySelector(".plot");
  const boxes = scene.groups.map((group, number) => {
    // The browser must not bring back an earlier visit's ticks, since the plot would not follow.
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: true, autocomplete: "off" });
    box.style.accentColor = group.colour;
    box.addEventListener("change", () => Plotly.restyle(plot, { visible: box.checked }, number));
    const label = document.createElement("label");
    label.append(box, group.name);
    details.querySelector(".choices").append(label);
    return box;
  });
  details.addEventListener("toggle", () => (details.open ? drawCloud(details, scene, boxes) : Plotly.purge(plot)));
}
