// Sorts and searches the table of layers, and shows a layer's details.

const headers = [...document.querySelectorAll("#layers th")];
const body = /** @type {HTMLTableSectionElement} */ (document.querySelector("#layers tbody"));
const search = /** @type {HTMLInputElement} */ (document.querySelector("#search"));
const count = /** @type {HTMLOutputElement} */ (document.querySelector("#count"));
const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
const details = /** @type {HTMLElement} */ (document.querySelector("#details"));

/** @param {Element} header @param {number} column */
function sortBy(header, column) {
  const isNumber = header.classList.contains("number");
  const order = header.getAttribute("aria-sort");
  const descending = order ? order === "ascending" : isNumber;
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = descending ? [second.cells[column], first.cells[column]] : [first.cells[column], second.cells[column]];
    if (isNumber) return Number(a.dataset.number) - Number(b.dataset.number);
    return a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
  });
  rows.forEach((row) => body.append(row));
  headers.forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

function showMatches() {
  const words = search.value.toLowerCase().split(/\s+/);
  const rows = [...body.rows];
  for (const row of rows) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !words.every((word) => text.includes(word));
  }
  count.value = search.value ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} layers.` : "";
}

/** @param {Element | null} row */
function showDetails(row) {
  const template = row?.querySelector("template");
  if (!template) return;
  details.replaceChildren(template.content.cloneNode(true));
  dialog.showModal();
}

headers.forEach((header, column) => header.addEventListener("click", () => sortBy(header, column)));
search.addEventListener("input", showMatches);
for (const row of body.rows) {
  row.addEventListener("click", () => showDetails(row));
  row.addEventListener("keypress", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    showDetails(row);
  });
}
for (const link of document.querySelectorAll("svg a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    showDetails(body.querySelector(link.getAttribute("href") ?? ""));
  });
}
