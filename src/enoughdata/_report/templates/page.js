// The page reads without this script. It computes nothing: every figure that it shows was written by Python.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Each position of the sliders has its scenario, which lists the piece of HTML for each part of the first screen.
function setUpControls(controls) {
  const { names, html, scenarios } = JSON.parse(document.getElementById("scenarios").textContent);
  const sliders = all("input", controls);
  const reset = document.getElementById("reset");
  const part = (name) => document.querySelector(`[data-part="${name}"]`);
  const scenarioAt = (position) =>
    scenarios[sliders.reduce((index, slider) => index * (Number(slider.max) + 1) + Number(position(slider)), 0)];
  const own = scenarioAt((slider) => slider.defaultValue);
  let shown = own;

  function update() {
    const chosen = scenarioAt((slider) => slider.value);
    names.forEach((name, place) => {
      if (chosen[place] !== shown[place]) part(name).innerHTML = html[chosen[place]];
    });
    shown = chosen;
    for (const slider of sliders) {
      slider.setAttribute("aria-valuetext", part(slider.id).textContent);
      slider.disabled = part(slider.id).querySelector(".idle") !== null;
    }
    reset.disabled = chosen === own;
    document.body.classList.toggle("what-if", String(chosen) !== String(own));
  }

  // A longer sentence above must not push the slider from under the finger.
  controls.addEventListener("input", ({ target }) => {
    const { top } = target.getBoundingClientRect();
    update();
    scrollBy(0, target.getBoundingClientRect().top - top);
  });
  reset.addEventListener("click", () => {
    for (const slider of sliders) slider.value = slider.defaultValue;
    update();
    sliders[0].focus();
  });
  controls.hidden = false;
  update();
}

// A correction begins with "correct to". So no spreadsheet takes it for a formula, and a class may be called "drop".
function verdictOf(suspect) {
  const choice = suspect.querySelector(":checked[type=radio]")?.value;
  if (choice !== "correct") return choice;
  const label = suspect.querySelector(".correction").value.trim();
  return label && `correct to ${label}`;
}

function setUpReview(review) {
  const suspects = all("[data-suspect]", review);
  const download = document.getElementById("download");
  const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
  const lines = () =>
    suspects.filter(verdictOf).map((suspect) => `${suspect.dataset.suspect},${quoted(verdictOf(suspect))}`);
  let saved = "";

  function update() {
    const count = lines().length;
    document.getElementById("reviewed").textContent = count;
    download.disabled = count === 0;
  }

  review.addEventListener("input", ({ target }) => {
    if (target.matches(".correction")) target.closest("[data-suspect]").querySelector("[value=correct]").checked = true;
    update();
  });
  download.addEventListener("click", () => {
    saved = lines().join("\r\n");
    // The byte order mark tells spreadsheets that this is UTF-8.
    const file = new Blob([`\ufeff${review.dataset.columns}\r\n${saved}\r\n`], { type: "text/csv" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: review.dataset.file }).click();
  });
  addEventListener("beforeunload", (event) => {
    if (lines().join("\r\n") !== saved) event.preventDefault();
  });
  addEventListener("pageshow", update); // A browser may have restored the verdicts.
  review.classList.add("open");
}

// In a notebook's frame, a plain link to a heading would load the notebook itself.
function setUpContents(contents) {
  contents.addEventListener("click", (event) => {
    const heading = document.getElementById(event.target.getAttribute("href")?.slice(1));
    if (!heading) return;
    if (location.protocol === "about:") event.preventDefault();
    heading.closest("details")?.setAttribute("open", "");
    heading.scrollIntoView();
    heading.focus();
  });
}

// Paper cannot be unfolded.
function setUpPrinting() {
  let folded = [];
  addEventListener("beforeprint", () => {
    folded = all("details.section:not([open])");
    for (const section of folded) section.open = true;
  });
  addEventListener("afterprint", () => {
    for (const section of folded) section.open = false;
  });
}

all("#controls").forEach(setUpControls);
all("#review").forEach(setUpReview);
all("#contents").forEach(setUpContents);
setUpPrinting();
