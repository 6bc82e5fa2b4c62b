// A link opens the folded parts around its target.
function unfold() {
  const target = document.getElementById(location.hash.slice(1));
  for (let part = target; part; part = part.parentElement) if (part.matches("details")) part.open = true;
  target?.scrollIntoView();
}
addEventListener("hashchange", unfold);
unfold();

// A table or a figure that is wider than its place says so.
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    target.parentNode.classList.toggle("overflows", target.scrollWidth > target.clientWidth + 1);
  }
});
document.querySelectorAll(".scroll").forEach((each) => widths.observe(each));
