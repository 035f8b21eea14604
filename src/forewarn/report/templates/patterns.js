const body = document.querySelector("tbody"), rows = [...body.rows];
const [search, alike, sure] = ["search", "alike", "sure"].map((id) => document.getElementById(id));
const texts = new Map(rows.map((row) => [row, row.querySelector("b").textContent.toLowerCase()]));

// Of the patterns that match, each group shows its strongest, so that a search can find any.
function filter() {
  const words = search.value.toLowerCase().split(/\s+/), seen = new Set();
  let count = 0;
  for (const row of rows) {
    const matches = words.every((word) => texts.get(row).includes(word))
      && (!sure?.checked || "sure" in row.dataset);
    row.hidden = !matches || (alike && !alike.checked && seen.has(row.dataset.group));
    if (matches) seen.add(row.dataset.group);
    count += !row.hidden;
  }
  document.getElementById("count").textContent = `${count.toLocaleString("en")} shown`;
}

function sort(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const keys = new Map(rows.map((row) => [
    row, heading.cellIndex ? Number(row.cells[heading.cellIndex].dataset.key) : texts.get(row),
  ]));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const [unknown, known] = [true, false].map((is) => rows.filter((row) => Number.isNaN(keys.get(row)) === is));
  known.sort((a, b) => sign * ((keys.get(a) > keys.get(b)) - (keys.get(a) < keys.get(b))));
  body.replaceChildren(...known, ...unknown);
}

document.querySelector(".controls").addEventListener("input", filter);
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sort(button.closest("th")));
}
filter();
