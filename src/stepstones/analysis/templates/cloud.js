// Draws each 3-D scatter on its canvas. Points lie in the unit cube, and z is up.
for (const figure of document.querySelectorAll("figure.cloud")) {
  const scene = JSON.parse(figure.querySelector("script").textContent);
  const canvas = figure.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const [width, height, side, sharpness] = [760, 560, 290, 2];
  const shown = new Set(scene.groups);
  let [turn, tilt] = [0.6, 0.4];
  [canvas.width, canvas.height] = [width * sharpness, height * sharpness];
  pen.scale(sharpness, sharpness);
  pen.font = "13px system-ui, sans-serif";
  pen.textBaseline = "middle";

  // A point's pixels from the left and from the top, and how near it is to the viewer.
  const project = (point) => {
    const [x, y, z] = point.map((value) => value - 0.5);
    const across = x * Math.cos(turn) - y * Math.sin(turn);
    const away = x * Math.sin(turn) + y * Math.cos(turn);
    const up = z * Math.cos(tilt) + away * Math.sin(tilt);
    const near = z * Math.sin(tilt) - away * Math.cos(tilt);
    return [width / 2 - 30 + side * across, height / 2 - 10 - side * up, near];
  };

  const write = (text, x, y, angle = 0) => {
    pen.save();
    pen.translate(x, y);
    pen.rotate(angle);
    pen.fillStyle = "#222";
    pen.textAlign = "center";
    pen.fillText(text, 0, 0);
    pen.restore();
  };

  // Draws the cube's four edges along an axis, and labels the lowest or the leftmost.
  const drawAxis = (axis, index) => {
    const edges = [[0, 0], [0, 1], [1, 0], [1, 1]].map(
      (rest) => (share) => project([...rest.slice(0, index), share, ...rest.slice(index)]),
    );
    pen.strokeStyle = "#bbb";
    for (const edge of edges) {
      pen.beginPath();
      pen.moveTo(...edge(0));
      pen.lineTo(...edge(1));
      pen.stroke();
    }
    const outward = (edge) => (index === 2 ? -edge(0.5)[0] : edge(0.5)[1]);
    const edge = edges.reduce((best, next) => (outward(next) > outward(best) ? next : best));
    const angle = Math.atan((edge(1)[1] - edge(0)[1]) / (edge(1)[0] - edge(0)[0] || -1e-9));
    const [dx, dy] = index === 2 ? [-1, 0] : [-Math.sin(angle), Math.cos(angle)];
    axis.places.forEach((share, tick) => {
      write(axis.ticks[tick], edge(share)[0] + 16 * dx, edge(share)[1] + 16 * dy);
    });
    const middle = edge(0.5);
    write(axis.label, middle[0] + 42 * dx, middle[1] + 42 * dy, index === 2 ? -Math.PI / 2 : angle);
  };

  const drawScale = () => {
    const step = 256 / scene.colours.length;
    scene.colours.forEach((colour, level) => {
      pen.fillStyle = colour;
      pen.fillRect(width - 62, 400 - (level + 1) * step, 16, step + 0.5);
    });
    write(scene.low, width - 54, 414);
    write(scene.high, width - 54, 130);
    write(scene.label, width - 28, 272, -Math.PI / 2);
  };

  const draw = () => {
    pen.clearRect(0, 0, width, height);
    scene.axes.forEach(drawAxis);
    drawScale();
    const dots = [...shown].flatMap((group) =>
      group.points.map((point) => [...project(point.slice(0, 3)), point[3]]),
    );
    for (const [x, y, , level] of dots.sort((one, other) => one[2] - other[2])) {
      pen.fillStyle = scene.colours[level];
      pen.beginPath();
      pen.arc(x, y, 2.6, 0, 2 * Math.PI);
      pen.fill();
    }
  };

  const rotate = (right, down) => {
    turn += right / 120;
    tilt = Math.min(1.3, Math.max(0.1, tilt + down / 120));
    draw();
  };

  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons) rotate(event.movementX, event.movementY);
  });
  canvas.addEventListener("keydown", (event) => {
    const moves = { ArrowLeft: [-12, 0], ArrowRight: [12, 0], ArrowUp: [0, -12], ArrowDown: [0, 12] };
    if (event.key in moves) {
      event.preventDefault();
      rotate(...moves[event.key]);
    }
  });
  for (const group of scene.groups) {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: true });
    box.style.accentColor = group.colour;
    box.addEventListener("change", () => {
      box.checked ? shown.add(group) : shown.delete(group);
      draw();
    });
    const label = document.createElement("label");
    label.append(box, group.name);
    figure.querySelector(".choices").append(label);
  }
  draw();
}
