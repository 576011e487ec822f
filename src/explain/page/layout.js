// Places a graph's boxes in rows, which wrap into columns as text does, so that a deep and narrow
// network fills the view instead of being a thread down its middle.

const BOX = { width: 156, height: 40 };
const PITCH = { x: 172, y: 62 };
const COLUMN_GAP = 70;
const WIDEST_ROW = 8;

/** Each box goes below all its sources, or if it has none, just above its first reader. */
function rowsOf(boxes) {
  for (const box of boxes) box.rank = Math.max(0, most(box.sources, (source) => source.rank + 1));
  for (const box of [...boxes].reverse()) {
    if (box.sources.length === 0 && box.readers.length > 0) {
      box.rank = least(box.readers, (reader) => reader.rank) - 1;
    }
  }
  const rows = [];
  for (const [, rank] of [...groupBy(boxes, (box) => box.rank)].sort((a, b) => a[0] - b[0])) {
    for (const box of rank) {
      box.wanted = sum(box.sources, (source) => source.slot) / (box.sources.length || 1);
    }
    rank.sort((a, b) => a.wanted - b.wanted);
    for (let first = 0; first < rank.length; first += WIDEST_ROW) {
      const row = rank.slice(first, first + WIDEST_ROW);
      row.forEach((box, index) => (box.slot = index - (row.length - 1) / 2));
      rows.push(row);
    }
  }
  return rows;
}

function wrap(rows, height) {
  const columns = [];
  let left = 0;
  for (let first = 0; first < rows.length; first += height) {
    const own = rows.slice(first, first + height);
    const width = PITCH.x * most(own, (row) => row.length);
    columns.push({ rows: own, left, width });
    left += width + COLUMN_GAP;
  }
  return { columns, width: Math.max(left - COLUMN_GAP, 1), height: height * PITCH.y };
}

/** Sets each box's centre and column, and gives the whole's size, which suits a view's `aspect`. */
function layOut(boxes, aspect) {
  const rows = rowsOf(boxes);
  const extent = ({ width, height }) => Math.max(width, height * aspect);
  let best = wrap(rows, Math.max(rows.length, 1));
  for (let height = rows.length - 1; height >= 8; height = Math.floor(height * 0.95)) {
    const other = wrap(rows, height);
    if (extent(other) < extent(best)) best = other;
  }
  for (const column of best.columns) {
    column.rows.forEach((row, index) => {
      for (const box of row) {
        box.x = column.left + column.width / 2 + box.slot * PITCH.x;
        box.y = (index + 0.5) * PITCH.y;
        box.column = column;
      }
    });
  }
  return best;
}

/** The path of an edge. One that skips rows swings out, and one between columns keeps to the gap. */
function pathBetween(from, to) {
  const [top, bottom] = [from.y + BOX.height / 2, to.y - BOX.height / 2];
  const start = `M${from.x} ${top}`;
  if (from.column !== to.column) {
    const gap = to.column.left - COLUMN_GAP / 2;
    const [low, high] = [top + 11, bottom - 11];
    const turn = Math.sign(high - low) * 10;
    return `${start}Q${from.x} ${low} ${from.x + 12} ${low}H${gap - 10}q10 0 10 ${turn}` +
           `V${high - turn}q0 ${turn} 10 ${turn}H${to.x - 12}Q${to.x} ${high} ${to.x} ${bottom}`;
  }
  if (bottom - top < PITCH.y) {
    return `${start}C${from.x} ${bottom} ${to.x} ${top} ${to.x} ${bottom}`;
  }
  const side = Math.max(from.x, to.x) + BOX.width / 2;
  const swing = side + Math.min(12 + (bottom - top) / 20, 44);
  return `M${from.x + BOX.width / 2} ${from.y}C${swing} ${from.y + 10} ${swing} ${to.y - 10} ` +
         `${to.x + BOX.width / 2} ${to.y}`;
}
