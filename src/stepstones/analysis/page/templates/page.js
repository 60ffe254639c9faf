// Mark a table or figure that is wider than the window, and let the Tab key reach it for scrolling.
const overflows = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const isCut = target.scrollWidth > target.clientWidth + 1;
    target.parentElement.classList.toggle("cut", isCut);
    if (isCut) target.tabIndex = 0;
    else target.removeAttribute("tabindex");
  }
});
document.querySelectorAll(".scroll").forEach((box) => overflows.observe(box));

// A link to a folded section opens it.
const openLinked = () => document.getElementById(location.hash.slice(1))?.querySelector(".section")?.setAttribute("open", "");
addEventListener("hashchange", openLinked);
openLinked();

// An animation is one image with all its frames, which is shifted to show the slider's frame.
for (const figure of document.querySelectorAll("[data-film]")) {
  const { columns, size, steps, rate } = JSON.parse(figure.dataset.film);
  const [sheet, button, back, forward, slider, clock] = figure.querySelectorAll("img, button, input, output");
  const [rows, last] = [Math.ceil(steps.length / columns), steps.length - 1];
  let timer = null;
  sheet.parentElement.style.aspectRatio = size.join("/");
  sheet.style.width = `${100 * columns}%`;
  slider.max = last;

  const show = (frame) => {
    const [across, down] = [(frame % columns) / columns, Math.floor(frame / columns) / rows];
    sheet.style.translate = `${-100 * across}% ${-100 * down}%`;
    slider.value = frame;
    clock.value = `${(steps[frame] / rate).toFixed(1)} s, step ${steps[frame]}`;
  };
  const pauseAt = (frame) => {
    clearTimeout(timer);
    timer = null;
    button.textContent = "Play";
    show(Math.max(0, Math.min(frame, last)));
  };
  const playFrom = (frame) => {
    if (frame === last) return pauseAt(frame);
    show(frame);
    // Where play is skipped, the wait is cut to 1 s.
    const seconds = Math.min((steps[frame + 1] - steps[frame]) / rate, 1);
    timer = setTimeout(playFrom, 1000 * seconds, frame + 1);
    button.textContent = "Pause";
  };
  button.addEventListener("click", () => {
    const frame = slider.valueAsNumber;
    if (timer) pauseAt(frame);
    else playFrom(frame === last ? 0 : frame);
  });
  back.addEventListener("click", () => pauseAt(slider.valueAsNumber - 1));
  forward.addEventListener("click", () => pauseAt(slider.valueAsNumber + 1));
  slider.addEventListener("input", () => pauseAt(slider.valueAsNumber));
  show(0);
}

// Plotly is loaded when a 3-D scatter is first opened. A scatter is drawn only while it is open,
// because a browser allows only a few WebGL contexts at a time.
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const asText = (text) => element("p", { textContent: text }).innerHTML;
let plotlyLoaded = null;

function describeElite(scene, group, index) {
  if (!group.elites) return { words: [group.name], command: "" };
  const [run, cell, score, correctedCell] = group.elites[index];
  const folder = group.runs[run];
  const [before, after] = scene.commands[folder];
  const words = scene.is_corrected
    ? [`objective ${score} in cell ${correctedCell} of elites_corrected.csv`, `cell ${cell} of elites.csv`]
    : [`objective ${score} in cell ${cell} of elites.csv`];
  return { words: [group.name, folder, ...words], command: `${before}${cell}${after}` };
}

function cloudLayout(scene, isNarrow) {
  // On a phone there is no room for the axes' titles, so they get letters and a key below.
  const [xaxis, yaxis, zaxis] = scene.axes.map((axis, index) => ({
    title: { text: isNarrow ? "ABC"[index] : asText(axis.label) },
    tickvals: axis.places,
    ticktext: axis.ticks,
    range: index === 1 && scene.downward ? [1, 0] : [0, 1],
  }));
  const distance = isNarrow ? 1.2 : 1.05;
  const eye = { x: 0.7 * distance, y: -1.8 * distance, z: 1.1 * distance };
  const title = { text: asText(scene.label), side: isNarrow ? "top" : "right" };
  const colorbar = isNarrow ? { orientation: "h", y: 0, yanchor: "top", len: 0.8 } : { len: 0.6 };
  const [cmin, cmax] = scene.limits;
  return {
    scene: { xaxis, yaxis, zaxis, aspectmode: "cube", camera: { eye, center: { x: 0, y: 0, z: -0.15 } } },
    coloraxis: { colorscale: "Viridis", cmin, cmax, colorbar: { title, thickness: 12, ...colorbar } },
    font: { size: isNarrow ? 10 : 12 },
    margin: { l: 0, r: 0, t: 0, b: 0 },
    showlegend: false,
    uirevision: "kept",
  };
}

for (const details of document.querySelectorAll("details.cloud")) {
  const scene = JSON.parse(details.querySelector("script").textContent);
  const [plot, key, chosen] = details.querySelectorAll(".plot, .axes, .chosen");
  let [marked, hovered, pressedAt] = [[], null, null];

  const boxes = scene.groups.map((group, number) => {
    // Stop the browser from restoring an earlier visit's checkboxes, which the plot would not match.
    const box = element("input", { type: "checkbox", checked: true, autocomplete: "off" });
    box.style.accentColor = group.colour;
    box.addEventListener("change", () => plot.data && Plotly.restyle(plot, { visible: box.checked }, number));
    const label = element("label");
    label.append(box, group.name);
    details.querySelector(".choices").append(label);
    return box;
  });
  const coordinates = (points) => Object.fromEntries([..."xyz"].map((name, at) => [name, points.map((point) => point[at])]));

  const draw = () => {
    const [low, high] = scene.limits;
    const look = { type: "scatter3d", mode: "markers" };
    const traces = scene.groups.map((group, number) => {
      const objectives = group.points.map((point) => low + ((high - low) * point[3]) / (scene.colours.length - 1));
      const marker = scene.is_height ? { color: group.colour } : { color: objectives, coloraxis: "coloraxis" };
      const text = group.points.map((_, index) => `${asText(group.name)}<br>${asText(group.elites?.[index][2] ?? "")}`);
      return { ...look, ...coordinates(group.points), text, hoverinfo: "text", visible: boxes[number].checked, marker: { size: 3, ...marker } };
    });
    const ring = { size: 9, symbol: "circle-open", color: "#d00000" };
    traces.push({ ...look, ...coordinates(marked), hoverinfo: "skip", marker: ring });
    const isNarrow = plot.clientWidth < 600;
    key.textContent = isNarrow ? scene.axes.map((axis, index) => `${"ABC"[index]}: ${axis.label}.`).join(" ") : "";
    Plotly.newPlot(plot, traces, cloudLayout(scene, isNarrow), { scrollZoom: false, displayModeBar: false, responsive: true });
    plot.on("plotly_hover", ({ points: [point] }) => (hovered = point));
    plot.on("plotly_unhover", () => (hovered = null));
  };

  const choose = () => {
    const group = scene.groups[hovered?.curveNumber];
    if (!group) return;
    const { words, command } = describeElite(scene, group, hovered.pointNumber);
    chosen.replaceChildren(`Chosen, and ringed in red: ${words.join("; ")}.`, element("code", { textContent: command }));
    marked = [group.points[hovered.pointNumber]];
    const { x, y, z } = coordinates(marked);
    Plotly.restyle(plot, { x: [x], y: [y], z: [z] }, scene.groups.length);
  };
  // Plotly's own click also fires when a drag begins on a dot, and misses a very short click.
  plot.addEventListener("pointerdown", (event) => (pressedAt = [event.clientX, event.clientY]), true);
  plot.addEventListener("pointerup", (event) => {
    const isClick = pressedAt && Math.hypot(event.clientX - pressedAt[0], event.clientY - pressedAt[1]) < 5;
    // A finger does not hover beforehand, so Plotly needs a frame or two to find the dot.
    if (isClick) requestAnimationFrame(() => requestAnimationFrame(choose));
    pressedAt = null;
  }, true);

  details.addEventListener("toggle", async () => {
    plotlyLoaded ??= new Promise((onload) => document.head.append(element("script", { src: details.dataset.src, onload })));
    await plotlyLoaded;
    Plotly.purge(plot);
    if (details.open) draw();
  });
}
