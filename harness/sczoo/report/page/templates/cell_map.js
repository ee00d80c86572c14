"use strict";

// One map of cells, drawn by Bokeh. Users' text reaches it only as text on its canvas.

// Below this, a plain canvas is quick enough, and it needs no graphics card.
const FEWEST_CELLS_FOR_WEBGL = 10000;
const IS_TOUCH = matchMedia("(pointer: coarse)").matches;
const MOST_STRETCH = 2.2;
// In pixels.
const [POINTER_REACH, TOOLBAR, MARGIN, NARROWEST_FOR_NAMES] = [12, 32, 18, 500];
const LABEL_FONT = "bold 12px system-ui, sans-serif";

// Each map is a Bokeh document of its own, and documents cannot share a range.
function link(first, second) {
  first.change.connect(() => second.setv({ start: first.start, end: first.end }));
  second.change.connect(() => first.setv({ start: second.start, end: second.end }));
}

class CellMap {
  // `like` is another CellMap, which this one then zooms and pans with.
  constructor(element, points, like, { onHover, onClick }) {
    Object.assign(this, { points, width: element.clientWidth, height: element.clientHeight });
    this.ranges = this.fittingRanges();
    if (like) {
      link(this.ranges.x, like.ranges.x);
      link(this.ranges.y, like.ranges.y);
    }
    this.fullSpan = this.ranges.x.end - this.ranges.x.start;
    this.dotSize = Math.min(8, Math.max(2.2, 0.42 * Math.sqrt((this.width * this.height) / points.x.length)));

    // Without Ctrl the wheel scrolls the page; a pinch on a trackpad counts as Ctrl and the wheel.
    const wheel = new Bokeh.WheelZoomTool({ modifiers: IS_TOUCH ? {} : { ctrl: true }, visible: false });
    const pan = new Bokeh.PanTool();
    const zooms = [new Bokeh.ZoomInTool({ factor: 0.4 }), new Bokeh.ZoomOutTool({ factor: 0.4 })];
    this.plot = Bokeh.Plotting.figure({
      width: this.width, height: this.height, x_range: this.ranges.x, y_range: this.ranges.y,
      x_axis_type: null, y_axis_type: null, min_border: 0, outline_line_color: null,
      toolbar_location: "right", toolbar_inner: true, lod_threshold: null,
      tools: [pan, wheel, ...zooms, new Bokeh.ResetTool(), new Bokeh.SaveTool({ filename: "map" })],
      output_backend: points.x.length < FEWEST_CELLS_FOR_WEBGL ? "canvas" : "webgl",
    });
    // On a phone, a finger on the map must still scroll the page.
    this.plot.toolbar.setv({ logo: null, active_drag: IS_TOUCH ? null : pan, active_scroll: IS_TOUCH ? null : wheel });

    const [x, y] = [{ field: "x" }, { field: "y" }];
    const source = (...columns) => new Bokeh.ColumnDataSource({
      data: Object.fromEntries(["x", "y", ...columns].map((name) => [name, []])),
    });
    [this.cells, this.labels] = [source("colour", "alpha"), source("text")];
    this.dots = this.plot.scatter({
      x, y, size: this.dotSize, fill_color: { field: "colour" }, fill_alpha: { field: "alpha" },
      line_color: null, source: this.cells,
    });
    this.plot.text({
      x, y, text: { field: "text" }, text_align: "center", text_baseline: "middle", text_color: "#1d262e",
      text_font: { value: "system-ui, sans-serif" }, text_font_size: "12px", text_font_style: "bold",
      background_fill_color: "white", background_fill_alpha: 0.75, padding: 2, border_radius: 3,
      source: this.labels,
    });
    // The ring is not Bokeh's, which would redraw every cell at each move of the pointer.
    this.ring = Object.assign(document.createElement("div"), { className: "ring", hidden: true });

    this.plot.on_event("mousemove", (event) => onHover(this.cellAt(event), event));
    this.plot.on_event("mouseleave", () => onHover(-1));
    this.plot.on_event("tap", (event) => onClick(this.cellAt(event)));
    this.ranges.x.change.connect(() => {
      const zoom = this.fullSpan / (this.ranges.x.end - this.ranges.x.start);
      this.dots.glyph.size = Math.min(14, this.dotSize * Math.max(1, zoom) ** 0.7);
    });
    this.shown = Bokeh.Plotting.show(this.plot, element).then((view) => {
      element.append(this.ring);
      return view;
    });
  }

  // A tissue keeps its shape. The axes of other maps have no unit, so they may stretch to fit.
  fittingRanges() {
    const [across, up] = [this.points.x, this.points.y].map((values) => values.reduce((a, b) => Math.max(a, b), 1));
    const fitting = [across / (this.width - TOOLBAR - 2 * MARGIN), up / (this.height - 2 * MARGIN)];
    const least = Math.max(...fitting) / (this.points.isToScale ? 1 : MOST_STRETCH);
    const range = (extent, scale, pixels, spare) => new Bokeh.Range1d({
      start: (extent - scale * pixels) / 2, end: (extent + scale * pixels) / 2 + scale * spare,
    });
    return {
      x: range(across, Math.max(fitting[0], least), this.width - TOOLBAR, TOOLBAR),
      y: range(up, Math.max(fitting[1], least), this.height, 0),
    };
  }

  get unitsPerPixel() {
    const { x, y } = this.ranges;
    return [(x.end - x.start) / this.width, (y.end - y.start) / this.height];
  }

  pixelsOf(cell) {
    const [across, up] = this.unitsPerPixel;
    return [(this.points.x[cell] - this.ranges.x.start) / across, (this.ranges.y.end - this.points.y[cell]) / up];
  }

  // The cell, and its distance in pixels.
  nearest(x, y, cells = this.points.x.keys()) {
    const [across, up] = this.unitsPerPixel;
    let [best, least] = [-1, Infinity];
    for (const cell of cells) {
      const squared = ((this.points.x[cell] - x) / across) ** 2 + ((this.points.y[cell] - y) / up) ** 2;
      if (squared < least) [best, least] = [cell, squared];
    }
    return [best, Math.sqrt(least)];
  }

  cellAt({ x, y }) {
    const [cell, distance] = this.nearest(x, y);
    return distance <= POINTER_REACH ? cell : -1;
  }

  mark(cell) {
    this.ring.hidden = cell < 0;
    if (cell < 0) return;
    const [left, top] = this.pixelsOf(cell);
    Object.assign(this.ring.style, { left: `${left}px`, top: `${top}px` });
  }

  // The functions take a cell. Cells of a higher `layer` are drawn over the others.
  paint({ colour, alpha, layer }) {
    const layers = Int32Array.from(this.points.x, (_, cell) => layer(cell));
    const order = Array.from(layers.keys()).sort((a, b) => layers[a] - layers[b]);
    this.cells.data = {
      x: Float32Array.from(order, (cell) => this.points.x[cell]),
      y: Float32Array.from(order, (cell) => this.points.y[cell]),
      colour: order.map(colour),
      alpha: Float32Array.from(order, alpha),
    };
  }

  // Name each group at a cell near its median. Where that covers a larger group's name, shorten it.
  label(codes, groups) {
    const members = groups.map(() => []);
    codes.forEach((code, cell) => members[code]?.push(cell));
    const median = (cells, axis) => Uint16Array.from(cells, (cell) => axis[cell]).sort()[cells.length >> 1];
    const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: LABEL_FONT });
    const placed = [];
    for (const code of [...groups.keys()].sort((a, b) => members[b].length - members[a].length)) {
      const cells = members[code];
      if (!cells.length) continue;
      const [cell] = this.nearest(median(cells, this.points.x), median(cells, this.points.y), cells);
      // A name would hide a small cluster, so it stands under it.
      const drop = cells.length < 0.02 * codes.length ? 14 : 0;
      const [left, cellTop] = this.pixelsOf(cell);
      const top = cellTop + drop;
      const { tag, short = tag } = groups[code];
      for (const text of [this.width < NARROWEST_FOR_NAMES ? short : tag, short]) {
        const half = ruler.measureText(text).width / 2 + 2;
        const isInView = left >= 0 && left <= this.width;
        const middle = isInView ? Math.min(Math.max(left, half), this.width - TOOLBAR - half) : left;
        const covers = (other) => Math.abs(other.middle - middle) < other.half + half && Math.abs(other.top - top) < 16;
        if (placed.some(covers)) continue;
        const x = this.points.x[cell] + (middle - left) * this.unitsPerPixel[0];
        placed.push({ text, half, middle, top, x, y: this.points.y[cell] - drop * this.unitsPerPixel[1] });
        break;
      }
    }
    this.labels.data = Object.fromEntries(["x", "y", "text"].map((name) => [name, placed.map((one) => one[name])]));
  }

  async remove() {
    (await this.shown).remove();
    this.ring.remove();
  }
}
