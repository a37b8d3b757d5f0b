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

async function mentions(debate, text) {
  const words = (await piece(debate.place)).replace(/<[^>]*>/g, "").toLowerCase();
  return words.includes(text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"));
}

async function filter() {
  const request = begin();
  const { arm, mark, scope, seed, text: typed } = Object.fromEntries(new FormData(form));
  const text = typed.trim().toLowerCase();
  fields.beside.disabled = arm === "";
  if (scope && text) say("Searching…");
  const found = [];
  for (const question of index.questions) {
    const debates = debatesOf(question, arm, Number(seed)).filter((d) => !mark || d.marks.includes(mark));
    let hit = question.text.includes(text) || debates.some((d) => d.answer?.toLowerCase().includes(text));
    for (const debate of scope ? debates : []) {
      if (hit) break;
      hit = await mentions(debate, text);
      if (request !== latest) return;
    }
    if (hit && debates.length) found.push(question);
  }
  [matches, page] = [found, 0];
  await show();
}

async function card(question) {
  const { arm, beside = "", seed } = Object.fromEntries(new FormData(form));
  const arms = new Set([arm, beside || arm]);
  const debates = [...arms].flatMap((one) => debatesOf(question, one, Number(seed)));
  const outcomes = debates.map(({ label, marks }) =>
    element("span", {}, label, ...marks.map((mark) => element("span", { className: mark }, ` ${SIGNS[mark] ?? mark}`))),
  );
  const summary = element("summary", { innerHTML: await piece(question.place) });
  summary.append(element("div", { className: "outcomes" }, ...outcomes));
  const columns = element("div", { className: "columns" });
  const details = element("details", { className: "question" }, summary, columns);
  const fill = async () => {
    const pieces = await Promise.all(debates.map((debate) => piece(debate.place)));
    columns.append(...pieces.map((innerHTML) => element("article", { innerHTML })));
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

async function show() {
  const request = begin();
  const start = page * PAGE_SIZE;
  const cards = await Promise.all(matches.slice(start, start + PAGE_SIZE).map(card));
  if (request !== latest) return;
  if (cards.length) cards[0].open = true;
  document.getElementById("questions").replaceChildren(...cards);
  const [first, last, total] = [start + 1, start + cards.length, matches.length].map((n) => n.toLocaleString("en"));
  say(cards.length ? `Questions ${first} to ${last} of ${total}` : "No question matches.");
  for (const button of section.querySelectorAll("button")) {
    const next = page + Number(button.dataset.step);
    button.disabled = next < 0 || next * PAGE_SIZE >= matches.length;
  }
  section.querySelector("#questions + .pager").hidden = matches.length <= PAGE_SIZE;
  section.ariaBusy = "false";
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
    select.parentElement.hidden = index.arms.length < 2;
  }
  for (let seed = 0; seed < index.seeds; seed++) fields.seed.append(new Option(seed + 1, seed));
  fields.seed.parentElement.hidden = index.seeds < 2;
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const button of section.querySelectorAll("button")) {
    button.addEventListener("click", async () => {
      page += Number(button.dataset.step);
      await show();
      if (form.getBoundingClientRect().top < 0) form.scrollIntoView();
    });
  }
  await filter();
}

start();
