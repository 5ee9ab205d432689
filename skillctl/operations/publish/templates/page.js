// The page may be served from anywhere, so it learns its address here.
const { root, index } = document.body.dataset;
const home = new URL(`${root}/`, location.href);
// To skillctl, a folder's file: address is a git repository.
const site = home.protocol === "file:" ? new URL(index, home).href : home.href.replace(/\/$/, "");
const quoted = /^[\w:/.%~-]+$/.test(site) ? site : `'${site.replaceAll("'", "%27")}'`;
for (const place of document.querySelectorAll(".site")) place.textContent = quoted;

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

// Case, accents and punctuation do not count, but for the signs in C++ and C#.
function wordsOf(text) {
  const plain = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  return plain.match(/[\p{L}\p{M}\p{N}]+[+#]*/gu) ?? [];
}

function offerSearch(box) {
  const list = document.getElementById("skills");
  const count = document.getElementById("count");
  const total = count.textContent;
  const skills = [...list.children].map((card) => ({
    card,
    name: wordsOf(card.querySelector("h2").textContent).join(" "),
    text: wordsOf(card.querySelector(".about").textContent).join(" "),
  }));

  function show() {
    const words = wordsOf(box.value);
    const held = (text) => words.filter((word) => text.includes(word)).length;
    const nameScore = ({ name }) => held(name) + (name === words.join(" "));
    const withAll = skills.filter(({ text }) => held(text) === words.length);
    const found = withAll.length ? withAll : skills.filter(({ text }) => held(text));
    found.sort((a, b) => held(b.text) - held(a.text) || nameScore(b) - nameScore(a));
    list.replaceChildren(...found.map(({ card }) => card));
    const caveat = found.length > withAll.length ? ", with only some of these words" : "";
    count.textContent = words.length ? `${found.length} of ${total}${caveat}` : total;
  }

  function showAddress() {
    box.value = new URLSearchParams(location.search).get("q") ?? "";
    show();
  }

  box.addEventListener("input", () => {
    show();
    const address = new URL(location.href);
    address.search = box.value ? new URLSearchParams({ q: box.value }) : "";
    history.replaceState(null, "", address);
  });
  addEventListener("popstate", showAddress);
  showAddress();
}

const box = document.getElementById("search");
if (box) offerSearch(box);
