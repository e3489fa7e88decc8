// Every outcome is already in the page. This only chooses which one to show.
"use strict";

function explore(explorer) {
  const outcomes = new Map();
  for (const outcome of explorer.querySelectorAll("template")) {
    for (const key of outcome.dataset.keys.split(" ")) outcomes.set(key, outcome);
  }
  const shown = explorer.querySelector(".outcome");
  const reset = explorer.querySelector(".reset");
  const checked = (name) => explorer.querySelector(`[name=${name}]:checked`).value;
  let target = null;

  function show() {
    const choice = target === null ? "asked" : `${checked("action")}-${target}`;
    shown.replaceChildren(outcomes.get(`${choice}-${checked("client")}`).content.cloneNode(true));
    shown.querySelector(`[data-target="${target}"]`)?.setAttribute("aria-pressed", "true");
    reset.hidden = target === null;
  }

  explorer.addEventListener("change", show);
  explorer.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    const clicked = button.dataset.target ?? null;
    target = clicked === target ? null : clicked;
    show();
    shown.querySelector(`[data-target="${clicked}"]`)?.focus({ preventScroll: true });
  });
  show();
}

function quiz(lesson) {
  const guesses = [...lesson.querySelectorAll("input")];
  const mark = () => {
    const wrong = guesses.filter((guess) => guess.checked !== (guess.dataset.outcome === "ran"));
    const score = lesson.querySelector(".score");
    score.hidden = !guesses.some((guess) => guess.checked);
    score.textContent = wrong.length ? `Not quite: look at ${wrong.map((guess) => guess.value).join(", ")}.` : "You had it right.";
  };
  lesson.addEventListener("change", mark);
}

document.querySelectorAll(".explorer").forEach(explore);
document.querySelectorAll(".lesson").forEach(quiz);
