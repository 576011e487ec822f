// Puts the page together. Without a profile, it shows what is known before a run.

function drawHeader({ title, version, model, profile }) {
  document.title = `${title || "Model"} · Dunnock`;
  find("#title").textContent = title || "Model";
  const ports = (list) => cut(list.map(showPort).join(", "), 140) || "nothing";
  const threads = profile ? ` · ${profile.threads} thread${profile.threads === 1 ? "" : "s"}` : "";
  find("#subtitle").textContent =
    `${ports(model.inputs)} → ${ports(model.outputs)}${threads} · Dunnock ${version}`;

  const tile = (label, value, isAlert) =>
    find("#tiles").append(html("div", { class: isAlert ? "tile alert" : "tile" },
      html("b", {}, String(value)), label));
  const partly = model.exact ? "" : ", as far as known";
  const operations = profile ? sum(profile.workloads, (each) => each.operations) : model.operations;
  if (profile) {
    tile(`median of ${profile.runs} runs`, showTime(profile.median_ms));
    tile("99th percentile", showTime(profile.p99_ms));
    tile("load", showTime(profile.load_ms));
    tile("GFLOP/s", figure(operations / (profile.median_ms || Infinity) / 1e6));
  }
  tile(`operations${profile ? "" : partly}`, showCount(operations));
  tile("weights", showBytes(model.weight_bytes));
  if (profile) tile("peak memory", showBytes(profile.peak_memory_bytes));
  else tile(`working memory${partly}`, showBytes(model.working_bytes));
  const count = (test) => model.nodes.filter(test).length;
  tile("fallbacks", count((node) => node.reason && node.backend));
  if (!model.runnable) tile("nodes that nothing can run", count((node) => !node.backend), true);
}

function drawOperators({ operators }) {
  drawBars(find("#operators .bars"), [...operators].sort((a, b) => b.count - a.count).map(
    ({ op, backend, count }) => ({
      label: `${op} (${showBackend(backend)})`, value: count, text: String(count),
      color: colorOf(backend),
    })));
}

function drawFallbacks({ nodes }, showNode) {
  const rows = nodes.map((node, index) => ({ ...node, index }))
    .filter((node) => node.reason || !node.backend);
  find("#fallbacks").hidden = rows.length === 0;
  drawTable(find("#fallbacks .scroll"), [
    ["Node", (row) => row.index, String],
    ["Layer", (row) => row.name],
    ["Operator", (row) => row.op],
    ["Runs on", (row) => showBackend(row.backend)],
    ["Because", (row) => row.reason ?? ""],
  ], rows, (row) => showNode(row.index));
}

function drawWorkloads({ workloads }, showNode) {
  const total = sum(workloads, (row) => row.median_ms) || 1;
  drawTable(find("#workloads .scroll"), [
    ["Id", (row) => row.id, String],
    ["Time", (row) => row.median_ms, showTime],
    ["%", (row) => (100 * row.median_ms) / total, (share) => share.toFixed(1)],
    ["GFLOP/s", (row) => row.gflop_per_s, figure],
    ["GB/s", (row) => row.gb_per_s, figure],
    ["Back end", (row) => row.backend],
    ["Kernel", (row) => row.kernel],
    ["Outputs", (row) => row.outputs.join(" ")],
    ["Layers", (row) => brief(row.name)],
  ], [...workloads].sort((a, b) => b.median_ms - a.median_ms), (row) => showNode(row.nodes[0]));
}

function drawPage(data) {
  const { model, profile } = data;
  for (const id of profile ? ["#operators"] : ["#time", "#roofline", "#workloads"]) {
    find(id).hidden = true;
  }
  drawHeader(data);
  const workloads = profile?.workloads ?? [];
  const showNode = drawGraph(model, workloads);
  drawMemory((profile ?? model).memory, workloads, showNode);
  drawFallbacks(model, showNode);
  if (!profile) return drawOperators(model);
  drawTime(profile, showNode);
  drawRoofline(profile, showNode);
  drawWorkloads(profile, showNode);
}

drawPage(JSON.parse(find("#data").textContent));
