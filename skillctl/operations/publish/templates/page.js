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

// A whole word counts for more than a beginning. Scripts without spaces have no beginnings.
function fit(word, words) {
  if (words.includes(word)) return 2;
  const isUnspaced = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;
  const fits = (each) => (isUnspaced.test(each) ? each.includes(word) : each.startsWith(word));
  return Number(words.some(fits));
}

function offerSearch(box) {
  const list = document.getElementById("skills");
  const count = document.getElementById("count");
  const total = count.textContent;
  const skills = [...list.children].map((card) => ({
    card,
    name: wordsOf(card.querySelector("h2").textContent),
    text: wordsOf(card.querySelector(".about").textContent),
  }));

  function show() {
    const words = wordsOf(box.value);
    const score = (within) => words.reduce((sum, word) => sum + fit(word, within), 0);
    const scored = skills.map(({ card, name, text }) => ({
      card,
      held: words.filter((word) => fit(word, text)).length,
      inText: score(text),
      inName: score(name) + (name.join(" ") === words.join(" ")),
    }));
    const withAll = scored.filter(({ held }) => held === words.length);
    const found = withAll.length ? withAll : scored.filter(({ held }) => held);
    found.sort((a, b) => b.held - a.held || b.inText - a.inText || b.inName - a.inName);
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
