// The graph, with pan, zoom, search and each node's details.

/** A box for each input, node and output, in an order in which sources come first. */
function boxesOf(model, workloads) {
  const box = (item, title) => ({ item, title, sources: [], readers: [], edges: [] });
  const inputs = model.inputs.map((port) => box(port, "Input"));
  const nodes = model.nodes.map((node) => ({ ...box(node, node.op), node }));
  const outputs = model.outputs.map((port) => box(port, "Output"));
  for (const edge of model.edges) {
    const from = edge.from < 0 ? inputs[edge.from_port] : nodes[edge.from];
    const to = edge.to < 0 ? outputs[edge.to_port] : nodes[edge.to];
    if (to.sources.includes(from)) continue;
    to.sources.push(from);
    from.readers.push(to);
  }
  for (const workload of workloads) {
    for (const index of workload.nodes) if (nodes[index]) nodes[index].workload = workload;
  }
  return { nodes, all: [...inputs, ...nodes, ...outputs] };
}

function describeTensor(port) {
  const steps = port.quantization;
  const quantization = !steps ? ""
    : steps.scales?.length === 1 ? `, scale ${figure(steps.scales[0])}, zero ${steps.zero_points[0]}`
    : `, quantised along axis ${steps.axis}`;
  return html("div", {}, html("p", {}, showPort(port) + quantization),
    html("p", { class: "hint" }, cut(port.name, 160)));
}

function detailsOf({ item, title, node, workload }) {
  const line = (...parts) => html("p", {}, parts);
  const heading = [html("h2", {}, title), html("p", { class: "hint" }, item.name)];
  if (!node) return [...heading, describeTensor({ ...item, name: item.alias ?? "" })];
  return [
    ...heading,
    line(dot(colorOf(node.backend)), showBackend(node.backend)),
    node.reason ? html("p", { class: "reason" }, node.reason) : null,
    node.depth > 0 ? line(`Within ${node.depth === 1 ? "a subgraph" : "subgraphs"}`) : null,
    node.operations > 0 ? line(`${showCount(node.operations)} operations`) : null,
    node.weight_bytes > 0 ? line(`${showBytes(node.weight_bytes)} of constants`) : null,
    ...(workload ? [html("h3", {}, `Workload ${workload.id}`),
                    ...describeWorkload(workload).slice(1).map((text) => line(text))] : []),
    html("h3", {}, "Inputs"), ...node.inputs.map(describeTensor),
    html("h3", {}, "Outputs"), ...node.outputs.map(describeTensor),
  ].filter((part) => part !== null);
}

/** Lets the user move `content` about within `frame`. */
function makeView(frame, content) {
  const view = { x: 0, y: 0, scale: 1, dragged: false };
  const set = (x, y, scale) => {
    Object.assign(view, { x, y, scale });
    content.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    content.classList.toggle("distant", scale < 0.3);
  };
  view.centre = (x, y, scale) =>
    set(frame.clientWidth / 2 - x * scale, frame.clientHeight / 2 - y * scale, scale);
  view.zoom = (factor, x = frame.clientWidth / 2, y = frame.clientHeight / 2) => {
    const change = Math.min(Math.max(view.scale * factor, 0.005), 3) / view.scale;
    set(x - (x - view.x) * change, y - (y - view.y) * change, view.scale * change);
  };
  frame.onwheel = (event) => {
    event.preventDefault();
    const { left, top } = frame.getBoundingClientRect();
    view.zoom(Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
  };
  frame.onpointerdown = (down) => {
    const start = { ...view };
    view.dragged = false;
    frame.onpointermove = (move) => {
      const [dx, dy] = [move.clientX - down.clientX, move.clientY - down.clientY];
      view.dragged ||= Math.hypot(dx, dy) > 4;
      if (view.dragged) set(start.x + dx, start.y + dy, view.scale);
    };
  };
  frame.onpointerup = frame.onpointerleave = () => (frame.onpointermove = null);
  return view;
}

function drawBox(box, slowest, onclick) {
  const { node, item, workload } = box;
  const shape = { x: -BOX.width / 2, y: -BOX.height / 2, ...BOX, rx: node ? 7 : 20 };
  // The slower a workload is, the stronger its colour.
  const strength = !node ? 0 : slowest > 0 ? 0.12 + (0.5 * (workload?.median_ms ?? 0)) / slowest : 0.3;
  return svg("g", {
      class: "node", transform: `translate(${box.x} ${box.y})`, onclick,
      style: { color: node ? colorOf(node.backend) : "var(--faint)" },
      tip: () => [item.name || box.title, node ? node.reason ?? showBackend(node.backend) : showPort(item)],
    },
    svg("rect", { ...shape, class: "backing" }),
    svg("rect", { ...shape, "fill-opacity": node?.reason ? Math.max(strength, 0.45) : strength }),
    svg("text", { y: -2 }, cut(box.title, 20)),
    svg("text", { y: 12 }, cut(brief(item.name), 26)));
}

function addSearch(boxes, content, show) {
  const search = find("#search");
  let matches = [];
  let place = 0;
  const showMatch = () => {
    find("#matches").textContent =
      !search.value ? "" : matches.length ? `${place + 1} of ${matches.length}` : "No match";
    if (matches.length) show(matches[place]);
  };
  search.oninput = () => {
    const wanted = search.value.toLowerCase();
    matches = boxes.filter(({ element, title, item }) => {
      const words = [title, item.name, item.backend, item.reason].join("\n").toLowerCase();
      return element.classList.toggle("match", wanted !== "" && words.includes(wanted));
    });
    content.classList.toggle("searching", wanted !== "");
    place = 0;
    showMatch();
  };
  search.onkeydown = (event) => {
    if (event.key !== "Enter" || !matches.length) return;
    place = (place + (event.shiftKey ? matches.length - 1 : 1)) % matches.length;
    showMatch();
  };
}

/** Gives a function that brings one of the model's nodes into view, by its index. */
function drawGraph(model, workloads) {
  const frame = find("#canvas");
  const { nodes, all } = boxesOf(model, workloads);
  const size = layOut(all, frame.clientWidth / frame.clientHeight || 2);
  const content = svg("g");
  const view = makeView(frame, content);

  const select = (box) => {
    for (const element of content.querySelectorAll(".selected")) element.classList.remove("selected");
    const fused = box.workload?.nodes.map((index) => nodes[index].element) ?? [];
    for (const element of [box.element, ...fused, ...box.edges]) element.classList.add("selected");
    find("#details").replaceChildren(...detailsOf(box));
  };
  const show = (box) => {
    select(box);
    view.centre(box.x, box.y, Math.max(view.scale, 0.9));
  };
  for (const to of all) {
    for (const from of to.sources) {
      const isFar = from.column !== to.column;
      const edge = svg("path", { class: isFar ? "edge far" : "edge", d: pathBetween(from, to) });
      from.edges.push(edge);
      to.edges.push(edge);
      content.append(edge);
    }
  }
  const slowest = most(workloads, (workload) => workload.median_ms);
  for (const box of all) {
    box.element = drawBox(box, slowest, () => view.dragged || select(box));
    content.append(box.element);
  }
  frame.append(svg("svg", { role: "img", "aria-label": "The model's graph" }, content));

  const fit = () => view.centre(size.width / 2, size.height / 2, Math.min(
    (frame.clientWidth - 40) / size.width, (frame.clientHeight - 24) / size.height, 1.2));
  fit();
  find("#fit").onclick = fit;
  find("#zoom-in").onclick = () => view.zoom(1.5);
  find("#zoom-out").onclick = () => view.zoom(1 / 1.5);
  addSearch(all, content, show);
  for (const [backend, own] of groupBy(model.nodes, (node) => node.backend)) {
    find("#legend").append(
      html("span", {}, dot(colorOf(backend)), `${showBackend(backend)} ${own.length}`));
  }

  // What most needs explaining: a node that can't run, a fallback, or else the slowest.
  const first = nodes.find(({ node }) => node.backend === null) ??
    nodes.find(({ node }) => node.reason) ??
    nodes.find(({ workload }) => workload?.median_ms === slowest) ?? all[0];
  if (first) select(first);

  return (index) => {
    if (!nodes[index]) return;
    show(nodes[index]);
    find("#graph").scrollIntoView({ behavior: "smooth", block: "nearest" });
  };
}
