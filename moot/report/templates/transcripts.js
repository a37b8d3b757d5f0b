// Filters and pages the transcripts that transcripts.py packed. Their HTML is already escaped.
"use strict";

const PAGE_SIZE = 10;
const SIGNS = { right: "✓", wrong: "✗", unanswered: "no answer" };

const section = document.getElementById("transcripts");
const form = document.getElementById("filters");
const fields = form.elements;
let index, matches = [], page = 0, latest = 0;

async function unpack(id) {
  // While the page loads, an element is whole only once something follows it.
  while (document.readyState === "loading" && !document.getElementById(id)?.nextSibling) {
    await new Promise((resume) => setTimeout(resume, 20));
  }
  const binary = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const chunks = new Map();

async function piece([chunk, position]) {
  if (chunks.size > 50) chunks.clear();
  if (!chunks.has(chunk)) chunks.set(chunk, unpack(`chunk-${chunk}`));
  return (await chunks.get(chunk))[position];
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The debates of a question in the chosen repeat: one arm's, or with "" every arm's.
function debatesOf(question, arm, seed) {
  return question.debates
    .filter((debate) => debate[1] === seed && (arm === "" || debate[0] === Number(arm)))
    .map(([arm, , marks, answer, place]) => ({ label: index.arms[arm], marks, answer, place }));
}

async function mentions({ place: [chunk, position] }, text) {
  return (await piece([chunk, position + 1])).toLowerCase().includes(text);
}

// A disabled field has no value.
function chosen() {
  return { beside: "", besideMark: "", ...Object.fromEntries(new FormData(form)) };
}

// The debates that a question's card shows.
function shownOf(question, { arm, beside, seed }) {
  return [...new Set([arm, beside || arm])].flatMap((one) => debatesOf(question, one, Number(seed)));
}

// Of the marks, which spaces separate, any will do.
function withMarks(debates, marks) {
  return debates.filter((debate) => !marks || marks.split(" ").some((mark) => debate.marks.includes(mark)));
}

// `key` names a question to turn to.
async function filter(key) {
  const request = begin();
  fields.beside.disabled = fields.arm.value === "";
  fields.besideMark.disabled = fields.beside.disabled || fields.beside.value === "";
  const { arm, mark, beside, besideMark, scope, seed, text: typed } = chosen();
  const text = typed.trim().toLowerCase();
  if (scope && text) say("Searching…");
  const found = [];
  for (const question of index.questions) {
    const own = withMarks(debatesOf(question, arm, Number(seed)), mark);
    const others = beside ? withMarks(debatesOf(question, beside, Number(seed)), besideMark) : [];
    if (!own.length || (besideMark && !others.length)) continue;
    const debates = [...own, ...others];
    let hit = question.text.includes(text) || debates.some((d) => d.answer?.toLowerCase().includes(text));
    for (const debate of scope ? debates : []) {
      if (hit) break;
      hit = await mentions(debate, text);
      if (request !== latest) return;
    }
    if (hit) found.push(question);
  }
  const position = found.findIndex((question) => question.key === key);
  document.getElementById("unlinked").hidden = !key || position >= 0;
  [matches, page] = [found, Math.floor(Math.max(0, position) / PAGE_SIZE)];
  await show(found[position]);
}

// Turns to the question that the address names, if it names one.
async function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  if (!link.has("question")) return false;
  form.reset();
  const seed = Number(link.get("repeat")) - 1;
  if (fields.seed.options[seed]) fields.seed.selectedIndex = seed;
  await filter(link.get("question"));
  if (!document.getElementById("unlinked").hidden) section.scrollIntoView();
  return true;
}

function linkTo(question, seed) {
  const href = `#question=${question.key}` + (seed ? `&repeat=${seed + 1}` : "");
  const link = element("a", { href, className: "link" }, "Link to this question");
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault(); // Following it would clear the filters.
    history.replaceState(null, "", href);
    link.textContent = "The address bar has the link";
  });
  return link;
}

async function card(question) {
  const filters = chosen();
  const debates = shownOf(question, filters);
  const outcomes = debates.map(({ label, marks }) =>
    element("span", {}, label, ...marks.map((mark) => element("span", { className: mark }, ` ${SIGNS[mark] ?? mark}`))),
  );
  const summary = element("summary", { innerHTML: await piece(question.place) });
  summary.append(element("div", { className: "outcomes" }, ...outcomes));
  const columns = element("div", { className: "columns" });
  const details = element("details", { className: "question" }, summary, linkTo(question, Number(filters.seed)), columns);
  const fill = async () => {
    const pieces = await Promise.all(debates.map((debate) => piece(debate.place)));
    columns.append(...pieces.map((innerHTML) => element("article", { innerHTML })));
  };
  details.filled = new Promise((done) => details.addEventListener("toggle", done, { once: true })).then(fill);
  return details;
}

async function show(linked) {
  const request = begin();
  const start = page * PAGE_SIZE;
  const cards = await Promise.all(matches.slice(start, start + PAGE_SIZE).map(card));
  if (request !== latest) return;
  const opened = cards[linked ? matches.indexOf(linked) - start : 0];
  if (opened) opened.open = true;
  document.getElementById("questions").replaceChildren(...cards);
  const [first, last, total] = [start + 1, start + cards.length, matches.length].map((n) => n.toLocaleString("en"));
  say(cards.length ? `Questions ${first} to ${last} of ${total}` : "No question matches.");
  for (const button of section.querySelectorAll("button")) {
    // Not `disabled`, which would drop the keyboard's focus.
    button.ariaDisabled = String(!hasPage(page + Number(button.dataset.step)));
  }
  section.querySelector("#questions + .pager").hidden = matches.length <= PAGE_SIZE;
  if (linked) {
    await opened.filled; // The page must be long enough to scroll.
    opened.firstChild.focus({ preventScroll: true });
    opened.scrollIntoView();
  }
  if (request === latest) section.ariaBusy = "false";
}

function hasPage(number) {
  return number >= 0 && number * PAGE_SIZE < matches.length;
}

async function turnPage(step) {
  if (!hasPage(page + step)) return;
  page += step;
  // The upper button stays in view, so the same key turns the next page too.
  section.querySelector(`button[data-step="${step}"]`).focus({ preventScroll: true });
  await show();
  const pager = section.querySelector(".pager");
  if (pager.getBoundingClientRect().top < 0) pager.scrollIntoView();
}

// Work that a later request has overtaken sees so by its number, and stops.
function begin() {
  section.ariaBusy = "true";
  return ++latest;
}

function say(text) {
  for (const output of section.querySelectorAll("output")) output.value = text;
}

async function start() {
  index = await unpack("index");
  for (const question of index.questions) question.text = question.text.toLowerCase();
  for (const select of [fields.arm, fields.beside]) {
    select.append(...index.arms.map((label, number) => new Option(label, number)));
  }
  const forSeveral = [fields.arm, fields.beside, fields.besideMark].map((select) => select.parentElement);
  for (const part of [...forSeveral, document.getElementById("pairing")]) part.hidden = index.arms.length < 2;
  for (let seed = 0; seed < index.seeds; seed++) fields.seed.append(new Option(seed + 1, seed));
  fields.seed.parentElement.hidden = index.seeds < 2;
  form.addEventListener("input", () => filter());
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const button of section.querySelectorAll("button")) {
    button.addEventListener("click", () => turnPage(Number(button.dataset.step)));
  }
  addEventListener("hashchange", followLink);
  if (!(await followLink())) await filter();
}

start();
