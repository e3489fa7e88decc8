// Every figure is already in the page. This script only chooses which ones to show.
"use strict";

/** Show a shape's tooltip under its chart when it is tapped, since a finger cannot hover. */
function explainOnTap(figure) {
  const readout = document.createElement("p");
  readout.className = "readout";
  readout.setAttribute("aria-live", "polite");
  figure.querySelector("svg").after(readout);

  figure.addEventListener("click", (event) => {
    const title = event.target.querySelector(":scope > title");
    readout.textContent = title ? title.textContent : "";
  });
}

/** Call `restore` with the choice that is kept in the address, so that Back, a reload and a link return to it. */
function followAddress(restore) {
  addEventListener("pageshow", () => restore(location.hash.slice(1)));
  addEventListener("hashchange", () => restore(location.hash.slice(1)));
}

/** Show the figures and the command for the setting of an estimate's controls, such as `#4-1-0`. */
function answerWhatIfs(panel) {
  const { tiles, places } = JSON.parse(panel.dataset.grid);
  const form = panel.querySelector("form");
  const controls = [...form.elements];
  const setting = () => controls.map((control) => control.selectedIndex).join("-");

  function show() {
    panel.querySelectorAll(".tiles dd").forEach((figure, column) => {
      const [, value, note, isBad] = tiles[places[setting()][column]];
      figure.firstChild.textContent = value;
      figure.querySelector("small").textContent = note;
      figure.classList.toggle("bad", isBad);
    });
    const flags = controls.map((control) => control.value).filter(Boolean);
    panel.querySelector(".flags").textContent = flags.map((flag) => ` ${flag}`).join("");
  }

  followAddress((asked) => {
    form.reset();
    if (Object.hasOwn(places, asked)) {
      asked.split("-").forEach((place, column) => (controls[column].selectedIndex = place));
    }
    show();
  });
  form.addEventListener("change", () => {
    show();
    history.replaceState(null, "", `#${setting()}`);
  });
}

/** Let the reader try other incidents and versions on a relaunch page, such as `#fail-2-3`. */
function exploreRelaunch(explorer) {
  const form = explorer.querySelector("form");
  const ownClient = form.querySelector("[name=client][checked]").value;
  const ownKey = `asked-${ownClient}`;
  const cases = new Map();
  for (const template of explorer.querySelectorAll("template")) {
    for (const key of template.dataset.keys.split(" ")) {
      cases.set(key, template.content);
    }
  }

  // The chosen card's `data-target`, or null for the incident that the page was made for.
  let target = null;

  function chosenKey() {
    const client = form.elements.client.value;
    if (target === null) {
      return `asked-${client}`;
    }
    return `${form.elements.action.value}-${target}-${client}`;
  }

  function card(cardTarget) {
    return explorer.querySelector(`[data-target="${cardTarget}"]`);
  }

  function show() {
    const key = chosenKey();
    for (const slot of document.querySelectorAll("[data-slot]")) {
      const part = cases.get(key).querySelector(`[data-part=${slot.dataset.slot}]`);
      slot.replaceChildren(...part.cloneNode(true).childNodes);
    }
    document.body.classList.toggle("other-case", key !== ownKey);
    card(target)?.setAttribute("aria-pressed", "true");
  }

  /** Show the choice, and scroll so that the card that was touched, or else the form, stays under the finger. */
  function showAndRemember(touchedTarget = null) {
    const top = () => (card(touchedTarget) ?? form).getBoundingClientRect().top;
    const topBefore = top();
    show();
    scrollBy(0, top() - topBefore);
    history.replaceState(null, "", `#${chosenKey()}`);
  }

  followAddress((key) => {
    form.reset();
    target = null;
    if (cases.has(key)) {
      const words = key.split("-");
      form.elements.client.value = words.pop();
      if (words[0] !== "asked") {
        form.elements.action.value = words[0];
        target = words[1];
      }
    }
    show();
  });
  form.addEventListener("change", () => showAndRemember());
  explorer.querySelector("[data-slot=board]").addEventListener("click", (event) => {
    const clicked = event.target.closest("[data-target]")?.dataset.target;
    if (clicked === undefined) {
      return;
    }
    target = clicked === target ? null : clicked;
    showAndRemember(clicked);
    card(clicked)?.focus({ preventScroll: true });
  });
  explorer.querySelector(".reset").addEventListener("click", () => {
    form.reset();
    target = null;
    showAndRemember();
    form.querySelector(":checked").focus({ preventScroll: true });
  });
}

/** Mark the reader's prediction in a lesson. */
function markLesson(lesson) {
  const guesses = [...lesson.querySelectorAll("input")];
  const score = document.createElement("p");
  score.className = "score";
  score.setAttribute("aria-live", "polite");
  lesson.querySelector("summary").after(score);

  function mark() {
    const wrong = guesses.filter((guess) => guess.checked !== (guess.dataset.outcome === "ran"));
    const names = wrong.map((guess) => guess.value).join(", ");
    score.hidden = !guesses.some((guess) => guess.checked);
    score.textContent = names ? `Not quite: look at ${names}.` : "You had it right.";
  }

  lesson.addEventListener("change", mark);
  // After Back, a browser restores the ticks without a `change`.
  addEventListener("pageshow", mark);
  lesson.querySelector("details").addEventListener("toggle", mark);
}

document.querySelectorAll("figure").forEach(explainOnTap);
document.querySelectorAll(".what-if").forEach(answerWhatIfs);
document.querySelectorAll(".explorer").forEach(exploreRelaunch);
document.querySelectorAll(".lesson").forEach(markLesson);
