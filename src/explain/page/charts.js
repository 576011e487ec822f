// The charts of time, rates and memory.

const CHART = { width: 660, height: 320, left: 58, right: 648, top: 12, bottom: 282 };

function describeWorkload(workload) {
  const calls = workload.calls > 1 ? ` in ${workload.calls} calls` : "";
  return [
    workload.name,
    `${workload.backend}, ${workload.kernel}`,
    workload.operators.join(", "),
    `${showTime(workload.median_ms)}${calls}, ${figure(workload.gflop_per_s)} GFLOP/s, ` +
      `${figure(workload.gb_per_s)} GB/s`,
  ];
}

/** The attributes of anything that stands for a workload. */
const linkTo = (workload, showNode) =>
  ({ tip: () => describeWorkload(workload), onclick: () => showNode(workload.nodes[0]) });

function drawTime({ workloads, load_phases: phases }, showNode) {
  const time = (workload) => workload.median_ms;
  const total = sum(workloads, time) || 1;
  for (const workload of workloads) {
    const style = { flex: `${time(workload) / total} 0 0`, background: colorOf(workload.backend) };
    find("#strip").append(html("div", { style, ...linkTo(workload, showNode) }));
  }
  const top = (rows) => rows.sort((a, b) => b.value - a.value).slice(0, 7);
  drawBars(find("#slowest"), top(workloads.map((workload) => ({
    label: brief(workload.name), value: time(workload), text: showTime(time(workload)),
    color: colorOf(workload.backend), ...linkTo(workload, showNode),
  }))));
  const kernels = groupBy(workloads, (workload) =>
    workload.backend === "ref" ? `${workload.operators[0]} (ref)` : workload.kernel);
  drawBars(find("#kernels"), top([...kernels].map(([label, own]) => ({
    label, value: sum(own, time), text: `${((100 * sum(own, time)) / total).toFixed(1)} %`,
    color: colorOf(own[0].backend), tip: () => [label, `${own.length} of the workloads`],
  }))));
  drawBars(find("#phases"), phases.map(({ name, ms }) =>
    ({ label: name, value: ms, text: showTime(ms), color: "var(--runtime)" })));
}

/** An empty chart. Ticks are [position, label]. */
function makeChart(name, xTitle, xTicks, yTicks) {
  const { width, height, left, right, top, bottom } = CHART;
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, "aria-label": name },
    xTicks.flatMap(([x, label]) => [
      svg("path", { class: "grid", d: `M${x} ${top}V${bottom}` }),
      svg("text", { x, y: bottom + 15, "text-anchor": "middle" }, label)]),
    yTicks.flatMap(([y, label]) => [
      svg("path", { class: "grid", d: `M${left} ${y}H${right}` }),
      svg("text", { x: left - 6, y: y + 4, "text-anchor": "end" }, label)]),
    svg("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, xTitle));
}

/** Maps the values, and some room beyond them, to the positions from `start` to `end`. */
function logScale(values, start, end) {
  const low = Math.log10(least(values, Number) / 2);
  const high = Math.log10(most(values, Number) * 2);
  const scale = (value) => start + ((end - start) * (Math.log10(value) - low)) / (high - low);
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power++) {
    for (const value of (high - low < 3 ? [1, 3] : [1]).map((digit) => digit * 10 ** power)) {
      if (value >= 10 ** low && value <= 10 ** high) ticks.push([scale(value), figure(value)]);
    }
  }
  return Object.assign(scale, { low: 10 ** low, high: 10 ** high, ticks });
}

function drawRoofline({ workloads, roofs: measured }, showNode) {
  const section = find("#roofline");
  const points = workloads.filter((workload) => workload.gflop_per_s > 0 && workload.gb_per_s > 0);
  section.hidden = points.length === 0;
  if (section.hidden) return;
  const best = (rate) => ({ name: "best here", [rate]: most(points, (point) => point[rate]) });
  const roofs = measured.length ? measured : [best("gflop_per_s"), best("gb_per_s")];
  const flat = roofs.filter((roof) => roof.gflop_per_s > 0);
  const sloped = roofs.filter((roof) => roof.gb_per_s > 0);
  section.querySelector(".hint").textContent = "GFLOP/s of each workload; a larger dot takes longer. " +
    (measured.length ? `Roofs were measured on ${roofs[0].backend}.`
                     : "Roofs are this model's best rates, not the machine's.");

  const intensity = (point) => point.operations / point.bytes;
  const rate = (item) => item.gflop_per_s;
  const peak = most([...flat, ...points], rate);
  const ridges = sloped.map((roof) => peak / roof.gb_per_s);
  const x = logScale([...points.map(intensity), ...ridges, ...ridges.map((ridge) => ridge / 8)],
                     CHART.left, CHART.right);
  const y = logScale([...points.map(rate), peak, peak / 16], CHART.bottom, CHART.top);
  const chart = makeChart("Roofline", "operations for each byte read or written", x.ticks, y.ticks);
  const drawRoof = (color, [x0, y0], [x1, y1], label, place) => chart.append(
    svg("path", { class: "roof", d: `M${x0} ${y0}L${x1} ${y1}`, style: { stroke: color } }),
    svg("text", { ...place, style: { fill: color } }, label));

  const highest = flat.length ? most(flat, rate) : peak;
  const widest = most(sloped, (roof) => roof.gb_per_s);
  // Points crowd under the flat roofs, so their labels go in the empty corner, in the same order.
  flat.sort((a, b) => rate(a) - rate(b)).forEach((roof, index) => {
    const level = y(rate(roof));
    const start = x(Math.max(rate(roof) / widest, x.low));
    drawRoof("var(--ink)", [start, level], [CHART.right, level],
      `- - ${roof.name}: ${figure(rate(roof))} GFLOP/s`,
      { x: CHART.right - 4, y: CHART.bottom - 8 - 15 * index, "text-anchor": "end" });
  });
  for (const { name, gb_per_s: bandwidth } of sloped) {
    const at = (operations) => [x(operations), y(operations * bandwidth)];
    const [start, end] = [at(Math.max(x.low, y.low / bandwidth)), at(highest / bandwidth)];
    const angle = (Math.atan2(end[1] - start[1], end[0] - start[0]) * 180) / Math.PI;
    drawRoof("var(--second)", start, end, `${name} ${figure(bandwidth)} GB/s`,
      { x: 16, y: bandwidth === widest ? -5 : 13, transform: `translate(${start}) rotate(${angle})` });
  }
  const slowest = most(points, (point) => point.median_ms);
  for (const point of points.sort((a, b) => b.median_ms - a.median_ms)) {
    chart.append(svg("circle", {
      class: "mark", cx: x(intensity(point)), cy: y(rate(point)),
      r: 2.5 + 8 * Math.sqrt(point.median_ms / slowest),
      style: { fill: colorOf(point.backend) }, ...linkTo(point, showNode),
    }));
  }
  section.append(chart);
}

/** Ticks from 0 to `top`, at a step that is a power of `base` times one of `digits`. */
function linearTicks(top, base, digits) {
  const unit = base ** Math.floor(Math.log(Math.max(top / 6, 1)) / Math.log(base));
  const step = unit * digits.find((digit) => top / (unit * digit) <= 6.01);
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, index) => index * step);
}

function drawMemory(blocks, workloads, showNode) {
  const section = find("#memory");
  section.hidden = blocks.length === 0;
  if (section.hidden) return;
  const bases = new Map();
  let total = 0;
  for (const [arena, own] of groupBy(blocks, (block) => block.arena)) {
    bases.set(arena, total);
    total += most(own, (block) => block.offset + block.bytes);
  }
  section.querySelector(".hint").textContent =
    `${showBytes(sum(blocks, (block) => block.bytes))} of tensors (blue) and scratch (teal) ` +
    `share ${showBytes(total)}. A box is a place and a lifetime.`;

  const { left, right, top, bottom } = CHART;
  const ids = most(blocks, (block) => block.last_workload) + 1;
  const x = (id) => left + ((right - left) * id) / ids;
  const y = (bytes) => bottom - ((bottom - top) * bytes) / total;
  const chart = makeChart("Working memory", "workloads, in the order of a run",
    linearTicks(ids - 1, 10, [1, 2, 5, 10]).map((id) => [x(id + 0.5), String(id)]),
    linearTicks(total, 2, [1, 2]).map((bytes) => [y(bytes), showBytes(bytes)]));
  const byId = new Map(workloads.map((workload) => [workload.id, workload]));
  for (const block of blocks) {
    const { name, bytes, first_workload: first, last_workload: last } = block;
    chart.append(svg("rect", {
      class: "mark", x: x(first), width: x(last + 1) - x(first),
      y: y(bases.get(block.arena) + block.offset + bytes), height: Math.max(y(0) - y(bytes), 1),
      style: { fill: block.is_scratch ? "var(--second)" : "var(--cpu)", strokeWidth: 60 / (ids + 60) },
      tip: () => [block.is_scratch ? `Scratch for ${name}` : name,
                  `${showBytes(bytes)}, from workload ${first} to ${last}`],
      onclick: () => showNode(byId.get(first)?.nodes[0]),
    }));
  }
  section.append(chart);
}
