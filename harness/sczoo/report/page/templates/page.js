"use strict";

const byText = new Intl.Collator(undefined, { numeric: true }).compare;

function sortBy(heading) {
  const numeric = heading.classList.contains("number");
  const previous = heading.getAttribute("aria-sort");
  const descending = previous ? previous === "ascending" : numeric;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const key = (row) => {
    const cell = row.cells[heading.cellIndex];
    return (numeric ? cell.dataset.value : cell.querySelector("span").textContent) ?? "";
  };
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    // Rows with no value stay at the bottom in both directions.
    if (a === "" || b === "") return (a === "") - (b === "");
    return (numeric ? a - b : byText(a, b)) * (descending ? -1 : 1);
  });
  body.append(...rows);
}

function choose(changed) {
  const top = changed.getBoundingClientRect().top;
  for (const menu of document.querySelectorAll(".menu select")) {
    if (menu.getAttribute("aria-label") !== changed.getAttribute("aria-label")) continue;
    const match = [...menu.options].findIndex((option) => option.value === changed.value);
    if (menu !== changed && match >= 0) menu.selectedIndex = match;
    menu.closest(".switch").querySelectorAll(":scope > .option").forEach((option, position) => {
      option.hidden = position !== menu.selectedIndex;
    });
  }
  // Sections above may have changed height; keep the menu under the pointer.
  window.scrollBy(0, changed.getBoundingClientRect().top - top);
}

const dialog = document.querySelector("dialog");

function enlarge(picture) {
  Object.assign(dialog.querySelector("img"), { src: picture.src, alt: picture.alt });
  dialog.showModal();
}

document.addEventListener("change", ({ target }) => {
  if (target.closest(".menu")) choose(target);
});
document.addEventListener("click", ({ target }) => {
  if (target.closest("dialog")) dialog.close();
  else if (target.closest(".table th")) sortBy(target.closest("th"));
  else if (target.closest(".zoom")) enlarge(target.closest(".zoom").querySelector("img"));
});
