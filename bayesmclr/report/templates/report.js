"use strict";

// Cells without a number go last, whichever the direction.
function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const words = new Intl.Collator("en", { numeric: true });
  const compare = header.classList.contains("number")
    ? (a, b) => {
        const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.key));
        return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
      }
    : (a, b) => {
        const [x, y] = [a, b].map((cell) => cell.textContent.replaceAll(",", ""));
        return x && y ? sign * words.compare(x, y) : !x - !y;
      };
  const column = header.cellIndex;
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
}

for (const header of document.querySelectorAll("table.sortable th")) {
  header.addEventListener("click", () => sortBy(header));
}

const tip = document.getElementById("tip");
const REACH = 14;

function nameNearest(event, image, points) {
  const box = image.getBoundingClientRect();
  let nearest = null;
  for (const [across, down, label] of points) {
    const x = box.left + (across * box.width) / 1000;
    const y = box.top + (down * box.height) / 1000;
    const distance = Math.hypot(x - event.clientX, y - event.clientY);
    if (distance < (nearest?.distance ?? REACH)) nearest = { x, y, label, distance };
  }
  tip.hidden = !nearest;
  if (!nearest) return;
  tip.textContent = nearest.label;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
  tip.style.left = `${Math.max(4, Math.min(nearest.x - tip.offsetWidth / 2, room))}px`;
  tip.style.top = `${nearest.y - tip.offsetHeight - 10}px`;
}

for (const data of document.querySelectorAll("figure script")) {
  const image = data.previousElementSibling;
  const points = JSON.parse(data.textContent);
  for (const type of ["mousemove", "click"]) {
    image.addEventListener(type, (event) => nameNearest(event, image, points));
  }
  image.addEventListener("mouseleave", () => (tip.hidden = true));
}
addEventListener("scroll", () => (tip.hidden = true), true);
