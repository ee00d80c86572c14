"use strict";

// The explorer's menus, legend and markers. Users' text is only ever set as text.
//
// Its data has `maps` of x and y; `clusterings`, each with its `maps` and own `colourings`, the
// clusters first; `colourings` of the cells; and `genes`. A colouring has one byte of `values` for
// each cell: its place in `groups`, or its level from `low` to `high`. Arrays are deflated, in base64.
// A gene is only its title, values, low and high. A clustering's `tree` lists nodes from the top down:
// each is the group `code` of its colouring `level`, with the text and tables of its card.

const MISSING = 255;
const LEVELS = 100;
const FADED = 0.1;
const GREY = "#bbbbbb";
const TISSUE = "tissue";
const HINT = IS_TOUCH
  ? "Tap a cluster for its markers, which appear under the map. The map's buttons zoom and move it."
  : "Click a cluster for its markers. To zoom, use the map's buttons, or hold Ctrl and scroll.";
const TREE_GUIDE = [
  "Click a cluster in the tree to see its cells, and the genes that tell it from its siblings.",
  "Letters are coarse clusters, numbers the main ones, and a number with a letter is a fine one. An orange name flags something that is no cell type.",
  "To rename, merge or split clusters, run sczoo correct.",
];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour) {
  const made = element("i");
  made.style.background = colour;
  return made;
}

function blend(stops) {
  const channel = (colour, place) => parseInt(colour.slice(1 + 2 * place, 3 + 2 * place), 16);
  return Array.from({ length: LEVELS + 1 }, (_, level) => {
    const position = (level / LEVELS) * (stops.length - 1);
    const low = Math.min(Math.floor(position), stops.length - 2);
    const mix = (place) => channel(stops[low], place) * (low + 1 - position) + channel(stops[low + 1], place) * (position - low);
    return `#${[0, 1, 2].map((place) => Math.round(mix(place)).toString(16).padStart(2, "0")).join("")}`;
  });
}

const GENE_SHADES = blend(["#dde1e5", "#fdbb84", "#ef6548", "#b30000", "#4d0013"]);
const VIRIDIS = blend(["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"]);
const count = (number) => number.toLocaleString("en");

async function unpacked(text, Type) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

function shadesOf(colouring) {
  if (colouring.groups) return colouring.groups.map((group) => group.colour);
  return colouring.isGene ? GENE_SHADES : VIRIDIS;
}

function amountAt(colouring, level) {
  const amount = colouring.low + (level / LEVELS) * (colouring.high - colouring.low);
  return (colouring.isLog ? 10 ** amount : amount).toLocaleString("en", { maximumSignificantDigits: 2 });
}

function valueOf(colouring, cell) {
  const code = colouring.codes[cell];
  if (colouring.groups) return (colouring.groups[code] ?? colouring.rest).label;
  return code === MISSING ? "none" : `${amountAt(colouring, code)} ${colouring.unit}`;
}

// Pair the clusters of two clusterings one to one, those that share the most cells first.
function pairing(left, right) {
  const shared = new Map();
  left.codes.forEach((code, cell) => {
    const pair = 256 * code + right.codes[cell];
    shared.set(pair, (shared.get(pair) ?? 0) + 1);
  });
  const [partners, taken] = [new Map(), new Set()];
  for (const [pair] of [...shared].sort((a, b) => b[1] - a[1] || a[0] - b[0])) {
    const [own, other] = [pair >> 8, pair & 255];
    if (partners.has(other) || taken.has(own)) continue;
    partners.set(other, own);
    taken.add(own);
  }
  const used = new Set(left.groups.map((group) => group.colour));
  const spare = [...right.groups.map((group) => group.colour), ...Bokeh.Palettes.Category20b_20.map(
    (rgba) => `#${(rgba >>> 8).toString(16).padStart(6, "0")}`,
  )].filter((colour) => !used.has(colour));
  const groups = right.groups.map((group, code) => ({
    ...group, colour: left.groups[partners.get(code)]?.colour ?? spare.shift() ?? group.colour,
  }));
  const differs = left.codes.map((code, cell) => partners.get(right.codes[cell]) !== code);
  return { clusters: { ...right, groups }, differs, nDiffering: differs.reduce((sum, one) => sum + one, 0) };
}

class Explorer {
  constructor(root) {
    this.root = root;
    this.data = JSON.parse(root.querySelector("script").textContent);
    this.data.genes = this.data.genes.map(([title, values, low, high]) => (
      { title, values, low, high, unit: this.data.geneUnit, isGene: true }
    ));
    this.fields = Object.fromEntries([...root.querySelectorAll("[name]")].map((field) => [field.name, field]));
    this.views = [...root.querySelectorAll(".view")];
    // `picked` is a clicked cluster, as { side, code } or a node; `lit` a clicked group of another colouring.
    Object.assign(this, { maps: [], gene: null, picked: null, lit: null, notice: "", drawing: Promise.resolve() });

    const { clustering, other, colouring, gene, map, differing } = this.fields;
    const choices = () => this.data.clusterings.map((one, place) => new Option(one.label, place));
    clustering.append(...choices());
    other.append(new Option("Nothing", ""), ...choices());
    const genes = this.data.genes.map((one) => one.title).sort(byText);
    const list = this.part("datalist");
    list.id = `genes-${[...document.querySelectorAll(".explorer")].indexOf(root)}`;
    list.append(...genes.map((name) => new Option(name)));
    gene.setAttribute("list", list.id);
    gene.parentElement.hidden = !genes.length;

    clustering.onchange = other.onchange = () => this.update({ picked: null, lit: null });
    colouring.onchange = () => {
      gene.value = "";
      this.update({ gene: null, picked: null, lit: null });
    };
    map.onchange = differing.onchange = () => this.update();
    gene.oninput = () => this.search(false);
    gene.onchange = () => this.search(true);
    // A hidden explorer has no size, and is drawn when it gets one.
    new ResizeObserver(() => this.part(".views").clientWidth && this.update()).observe(this.part(".views"));
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  search(isFinished) {
    const typed = this.fields.gene.value.trim();
    const named = (fold) => this.data.genes.find((one) => fold(one.title) === fold(typed));
    const gene = named((text) => text) ?? named((text) => text.toLowerCase()) ?? null;
    const isAbsent = Boolean(typed) && !gene;
    const remedy = this.data.holdsAllGenes ? "No cell expresses a gene of that name." : `To add it: sczoo report --genes ${typed}`;
    this.notice = isAbsent && isFinished ? `This page does not hold “${typed}”. ${remedy}` : "";
    // Leaving the box also finishes a search. A redraw then would swallow the click that left it.
    if (isAbsent || gene === this.gene) this.showStatus();
    else this.update({ gene, lit: null });
  }

  update(changes = {}) {
    Object.assign(this, { notice: "" }, changes);
    this.root.ariaBusy = "true";
    const drawing = this.drawing = this.drawing.then(() => this.draw()).catch(reportError).then(() => {
      if (drawing === this.drawing) this.root.ariaBusy = "false";
    });
  }

  // Fill a menu anew, and keep its choice if that is still there.
  refill(menu, titles) {
    const chosen = Math.max(0, titles.indexOf(menu.selectedOptions[0]?.value));
    const isSame = menu.length === titles.length && titles.every((title, place) => menu[place].value === title);
    if (isSame) return menu.selectedIndex;
    menu.replaceChildren(...titles.map((title) => new Option(title, title)));
    return menu.selectedIndex = chosen;
  }

  async draw() {
    const { data, fields } = this;
    const [own, other] = [data.clusterings[fields.clustering.value], data.clusterings[fields.other.value]];
    const offered = [...own.colourings, ...data.colourings, ...(this.gene ? [this.gene] : [])];
    const titles = offered.map((one) => one.isGene ? `Gene: ${one.title}` : one.title);
    const place = this.refill(fields.colouring, titles);
    if (this.gene) fields.colouring.selectedIndex = titles.length - 1;
    this.colouring = this.gene ?? offered[place];
    this.refill(fields.map, Object.keys(own.maps));
    const map = own.maps[fields.map.value];

    // What the tooltip tells of a cell, after its cluster.
    this.described = [...data.colourings.filter((one) => one.groups), this.colouring].filter((one) => one !== own.colourings[0]);
    const levels = own.tree.map((node) => own.colourings[node.level]);
    for (const one of [own.colourings[0], (other ?? own).colourings[0], ...this.described, ...levels]) {
      one.codes ??= await unpacked(one.values, Uint8Array);
    }
    this.pair = other && pairing(own.colourings[0], other.colourings[0]);
    this.sides = [{ title: own.title, clusters: own.colourings[0] }];
    if (other) this.sides.push({ title: other.title, clusters: this.pair.clusters });

    this.own = own;
    this.showTree();
    await this.layOut(map.id);
    this.maps.forEach((_, side) => this.paint(side));
    this.hover(0, -1);
    this.part(".caption").textContent = map.caption;
    this.showStatus();
    this.showScale();
    this.showLegend();
    this.showCard();
    this.root.querySelectorAll(":scope > .option").forEach((option, position) => {
      option.hidden = position !== fields.clustering.selectedIndex;
    });
  }

  // The maps, and so the zoom, stay for as long as their points and their size do.
  async layOut(id) {
    this.views[1].hidden = this.sides.length < 2;
    const canvases = this.sides.map((_, side) => this.views[side].querySelector(".canvas"));
    const layout = [id, canvases.length, canvases[0].clientWidth, canvases[0].clientHeight].join();
    if (layout === this.layout || !canvases[0].clientWidth) return;
    this.layout = layout;
    const stored = this.data.maps[id];
    stored.points ??= { x: await unpacked(stored.x, Uint16Array), y: await unpacked(stored.y, Uint16Array) };
    stored.points.isToScale = id === TISSUE;
    for (const map of this.maps.splice(0)) await map.remove();
    canvases.forEach((canvas, side) => this.maps.push(new CellMap(canvas, stored.points, this.maps[0], {
      onHover: (cell) => this.hover(side, cell),
      onClick: (cell) => {
        const code = this.sides[side].clusters.codes[cell] ?? MISSING;
        const holds = (node) => this.own.colourings[node.level].codes[cell] === node.code;
        const isShown = (node) => this.own.colourings[node.level] === this.colouring;
        const nodes = side ? [] : this.own.tree.filter(holds);
        const node = nodes.find(isShown) ?? nodes.find((one) => one.level === 0);
        this.update({ picked: node ?? (code === MISSING ? null : { side, code }), lit: null });
      },
    })));
    await Promise.all(this.maps.map((map) => map.shown));
  }

  // The colouring in which the picked cluster is a group.
  get pickedIn() {
    return this.own.colourings[this.picked.level] ?? this.sides[this.picked.side].clusters;
  }

  get canFade() {
    return Boolean(this.pair?.nDiffering && this.colouring === this.sides[0].clusters && !this.picked);
  }

  // Which cells stand out on a map that is coloured by `colouring`; null for all.
  standingOut(colouring) {
    const { picked, lit } = this;
    if (lit !== null) return (cell) => this.colouring.codes[cell] === lit;
    // A gene is of interest outside the picked cluster too.
    if (picked && colouring.groups) return (cell) => this.pickedIn.codes[cell] === picked.code;
    if (this.canFade && this.fields.differing.checked) return (cell) => this.pair.differs[cell];
    return null;
  }

  paint(side) {
    const { title, clusters } = this.sides[side];
    const colouring = side ? clusters : this.colouring;
    const [{ codes }, shades] = [colouring, shadesOf(colouring)];
    const standsOut = this.standingOut(colouring) ?? (() => true);
    this.maps[side].paint({
      colour: (cell) => shades[codes[cell]] ?? GREY,
      alpha: (cell) => standsOut(cell) ? 0.9 : FADED,
      layer: (cell) => colouring.isGene ? codes[cell] : standsOut(cell),
    });
    const named = colouring.onMap ? colouring : clusters;
    // On a tissue a cluster is spread out, so that no one place could bear its name.
    const groups = named.groups.map((group) => this.own.tree.length && this.picked ? { ...group, tag: group.short ?? group.tag } : group);
    this.maps[side].label(named.codes, this.maps[side].points.isToScale ? [] : groups);
    this.views[side].querySelector("h4").textContent = colouring === clusters ? title
      : colouring.onMap ? colouring.title : `${colouring.title}, with the clusters of ${title}`;
  }

  hover(side, cell) {
    const tip = this.part(".tip");
    for (const map of this.maps) map.mark(cell);
    tip.hidden = cell < 0;
    if (cell < 0) return;
    const lines = this.sides.map(({ title, clusters }) => [this.pair ? title : "Cluster", clusters]);
    lines.push(...this.described.map((one) => [one.title, one]));
    const texts = new Set(lines.map(([title, one]) => `${title}: ${valueOf(one, cell)}`));
    tip.replaceChildren(...[...texts].map((text) => element("div", {}, text)));
    const [stage, canvas] = [this.part(".stage"), this.views[side].querySelector(".canvas")].map((one) => one.getBoundingClientRect());
    const [left, top] = this.maps[side].pixelsOf(cell);
    tip.style.left = "0";
    tip.style.left = `${Math.min(canvas.left - stage.left + left + 14, stage.width - tip.offsetWidth)}px`;
    tip.style.top = `${canvas.top - stage.top + top + 14}px`;
  }

  showStatus() {
    let text = HINT;
    if (this.pair && this.sides[0].title !== this.sides[1].title) {
      const share = (100 * this.pair.nDiffering / this.data.cells).toFixed(1);
      text = `They differ on ${count(this.pair.nDiffering)} of the ${count(this.data.cells)} cells shown (${share}%), `
        + "when clusters are paired one to one by the cells that they share. A pair has one colour.";
    }
    this.part("[role=status]").textContent = this.notice || text;
    this.fields.differing.parentElement.hidden = !this.canFade;
  }

  showTree() {
    const { tree, colourings } = this.own;
    const panel = this.part(".tree");
    panel.hidden = !tree.length || Boolean(this.pair);
    if (this.treeShown !== tree) {
      const row = (node) => {
        const group = colourings[node.level].groups[node.code];
        const onclick = () => {
          // A coarse cluster is seen in the colours of its clusters.
          this.fields.colouring.selectedIndex = node.shownIn;
          this.fields.gene.value = "";
          this.update({ picked: node === this.picked ? null : node, gene: null, lit: null });
        };
        const made = element(
          "button", { onclick, title: group.label, className: node.flag ? "flagged" : "" },
          swatch(group.colour), element("span", {}, group.label), element("small", {}, count(group.size)),
        );
        made.dataset.depth = node.depth;
        return made;
      };
      panel.replaceChildren(...tree.map(row));
      this.treeShown = tree;
    }
    tree.forEach((node, place) => panel.children[place].ariaPressed = String(node === this.picked));
  }

  showScale() {
    const { colouring } = this;
    if (colouring.groups) return this.part(".scale").replaceChildren();
    const ramp = element("div", { className: "ramp" });
    ramp.style.background = `linear-gradient(to right, ${shadesOf(colouring).join()})`;
    const ends = [amountAt(colouring, 0), colouring.unit, amountAt(colouring, LEVELS)];
    this.part(".scale").replaceChildren(
      element("h4", {}, colouring.title), ramp,
      element("div", { className: "ends" }, ...ends.map((text) => element("span", {}, text))),
    );
  }

  showLegend() {
    const { clusters } = this.sides[0];
    const listed = this.colouring.groups ? this.colouring : clusters;
    const entry = (group, code) => element(
      "button",
      {
        ariaPressed: String(this.lit === code),
        onclick: () => this.update(listed === clusters && code !== MISSING
          ? { picked: this.own.tree.find((node) => node.level === 0 && node.code === code) ?? { side: 0, code }, lit: null }
          : { picked: null, lit: this.lit === code || listed !== this.colouring ? null : code }),
      },
      swatch(group.colour), element("span", {}, group.label), element("small", {}, count(group.size)),
    );
    const legend = this.part(".legend");
    legend.replaceChildren(element("h4", {}, listed.title), ...listed.groups.map(entry));
    if (listed.rest.size) legend.append(entry(listed.rest, MISSING));
    if (listed.note) legend.append(element("p", {}, listed.note));
    const isInTree = !this.part(".tree").hidden && this.own.tree.some((node) => this.own.colourings[node.level] === listed);
    legend.hidden = isInTree || (Boolean(this.picked) && listed === clusters);
  }

  showCard() {
    const card = this.part(".card");
    const { picked } = this;
    if (!picked) return card.replaceChildren(...(this.part(".tree").hidden ? [] : TREE_GUIDE.map((text) => element("p", {}, text))));
    const cluster = this.pickedIn.groups[picked.code];
    const geneCell = (name) => {
      const gene = this.data.genes.find((one) => one.title === name);
      const onclick = () => {
        this.fields.gene.value = name;
        this.update({ gene });
      };
      return element("td", {}, gene ? element("button", { onclick, title: "Colour by this gene" }, name) : name);
    };
    const table = ([title, markers]) => [
      element("h5", {}, title),
      element(
        "table", {},
        element("tr", {}, ...["Gene", "Log2 FC", "In", "Out", "Adj. p"].map((text) => element("th", {}, text))),
        ...markers.map(([name, ...figures]) => element("tr", {}, geneCell(name), ...figures.map((text) => element("td", {}, text)))),
      ),
    ];
    const paragraphs = (texts = []) => texts.map((text) => element("p", {}, text));
    const tables = [["Against its siblings", picked.siblingMarkers], ["Against all other cells", cluster.markers ?? picked.markers]]
      .filter(([, markers]) => markers?.length).map(table);
    card.replaceChildren(
      element("button", { onclick: () => this.update({ picked: null }) }, "← All clusters"),
      element("h4", {}, swatch(cluster.colour), `Cluster ${cluster.label}`),
      picked.flag ? element("p", { className: "note" }, picked.flag) : "",
      ...paragraphs(picked.facts ?? [`${count(cluster.size)} cells in ${this.sides[picked.side].title}.`]),
      ...(tables[0] ?? ["It has no marker to show."]),
      ...paragraphs(picked.evidence),
      ...(tables[1] ?? []),
      element("p", {}, tables.length ? this.data.markerCaption : ""),
    );
  }
}

for (const root of document.querySelectorAll(".explorer")) root.explorer = new Explorer(root);
