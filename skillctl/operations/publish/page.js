// The page may be served from anywhere, so it learns its address here.
const site = new URL(".", location.href).href.replace(/\/$/, "");
const quoted = /^[\w:/.%~-]+$/.test(site) ? site : `'${site.replaceAll("'", "%27")}'`;
for (const place of document.querySelectorAll(".site")) place.textContent = quoted;

const skills = [...document.querySelectorAll(".skill")].map((card) => ({
  card,
  text: card.querySelector(".about").textContent.toLowerCase(),
}));
const count = document.getElementById("count");
const total = count.textContent;
document.getElementById("search").addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const { card, text } of skills) card.hidden = !words.every((word) => text.includes(word));
  const shown = skills.filter(({ card }) => !card.hidden).length;
  count.textContent = words.length ? `${shown} of ${total}` : total;
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("button")) return;
  const command = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
  } catch {
    // Plain HTTP has no clipboard API.
    getSelection().selectAllChildren(command);
    if (!document.execCommand("copy")) return;
  }
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
