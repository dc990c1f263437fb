// Sorts the kernel table by the column whose heading is clicked. Cells with no value go last.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const descending = heading.getAttribute("aria-sort") !== "descending";
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const body = heading.closest("table").tBodies[0];
    const key = (row) => {
      const cell = row.cells[heading.cellIndex];
      return cell.classList.contains("words") ? cell.textContent : Number(cell.dataset.value ?? NaN);
    };
    const order = (a, b) => {
      const [x, y] = [key(a), key(b)];
      if (Number.isNaN(x) || Number.isNaN(y)) return Number.isNaN(x) - Number.isNaN(y);
      return (x < y ? -1 : x > y ? 1 : 0) * (descending ? -1 : 1);
    };
    for (const row of [...body.rows].sort(order)) body.append(row);
  });
}
