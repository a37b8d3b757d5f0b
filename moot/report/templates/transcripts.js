// Filters and pages the transcripts that transcripts.py packed. Their HTML is already escaped.
"use strict";

const PAGE_SIZE = 10;
const CONTEXT = 60; // Characters shown on each side of a match.
const LINK = "Link to this question";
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

// The first match in a question or its debates, and where that is. Replies are unpacked only if need be.
async function search(question, debates, pattern, inReplies) {
  const places = [
    ["the question", () => question.text],
    ...debates.map(({ label, answer }) => [`the answer of ${label}`, () => answer ?? ""]),
    ...(inReplies ? debates : []).map(({ label, place }) => [`the replies of ${label}`, () => piece([place[0], place[1] + 1])]),
  ];
  for (const [where, text] of places) {
    const found = pattern.exec(await text());
    if (found) return { where, ...around(found) };
  }
  return null;
}

function around({ 0: match, index: start, input }) {
  const end = start + match.length;
  return {
    before: (start > CONTEXT ? "…" : "") + input.slice(Math.max(0, start - CONTEXT), start),
    match,
    after: input.slice(end, end + CONTEXT) + (end + CONTEXT < input.length ? "…" : ""),
  };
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

// `key` names a question to turn to. Without one, `start` is the page to show.
async function filter(key, start = 0) {
  const request = begin();
  enable();
  const { arm, mark, beside, besideMark, scope, seed, text: typed } = chosen();
  const text = typed.trim();
  const pattern = text && new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  if (scope && text) say("Searching…");
  const found = [];
  for (const question of index.questions) {
    const own = withMarks(debatesOf(question, arm, Number(seed)), mark);
    const others = beside ? withMarks(debatesOf(question, beside, Number(seed)), besideMark) : [];
    if (!own.length || (besideMark && !others.length)) continue;
    const hit = pattern && (await search(question, [...own, ...others], pattern, scope));
    if (request !== latest) return;
    if (hit || !pattern) found.push({ ...question, hit });
  }
  const position = found.findIndex((question) => question.key === key);
  document.getElementById("unlinked").hidden = !key || position >= 0;
  matches = found;
  page = position >= 0 ? Math.floor(position / PAGE_SIZE) : hasPage(start) ? start : 0;
  await show(found[position]);
}

function enable() {
  fields.beside.disabled = fields.arm.value === "";
  fields.besideMark.disabled = fields.beside.disabled || fields.beside.value === "";
}

// The address of the list as it is filtered: of one question in it, or else of this page.
function address(question) {
  const { seed, ...filters } = chosen();
  const place = question ? { question: question.key } : { page: page ? page + 1 : "" };
  const all = { ...place, ...filters, repeat: Number(seed) ? Number(seed) + 1 : "" };
  return `#${new URLSearchParams(Object.entries(all).filter(([, value]) => value))}`;
}

// Keeps the filters in the address bar, so that they survive a reload.
function remember(question) {
  history.replaceState(null, "", address(question));
  for (const link of section.querySelectorAll(".link")) link.textContent = LINK;
}

// Applies what the address says of the filters, if it says anything.
async function followLink() {
  if (!location.hash.includes("=")) return false;
  const link = new URLSearchParams(location.hash.slice(1));
  link.set("seed", Number(link.get("repeat") ?? 1) - 1);
  form.reset();
  for (const field of fields) {
    field.value = link.get(field.name) ?? "";
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
  await filter(link.get("question"), Math.trunc(link.get("page") ?? 1) - 1);
  if (!link.has("question") || !document.getElementById("unlinked").hidden) section.scrollIntoView();
  return true;
}

function linkTo(question) {
  const link = element("a", { href: address(question), className: "link" }, LINK);
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault(); // Following it would close the other questions.
    remember(question);
    link.textContent = "The address bar has the link";
  });
  return link;
}

function whereItMatched({ where, before, match, after }) {
  const place = element("span", { className: "muted" }, `Found in ${where}: `);
  return element("div", { className: "match" }, place, before, element("mark", {}, match), after);
}

async function card(question) {
  const debates = shownOf(question, chosen());
  const outcomes = debates.map(({ label, marks }) =>
    element("span", {}, label, ...marks.map((mark) => element("span", { className: mark }, ` ${SIGNS[mark] ?? mark}`))),
  );
  const summary = element("summary", { innerHTML: await piece(question.place) });
  summary.append(element("div", { className: "outcomes" }, ...outcomes));
  if (question.hit) summary.append(whereItMatched(question.hit));
  const columns = element("div", { className: "columns" });
  const details = element("details", { className: "question" }, summary, linkTo(question), columns);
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
  remember();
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
  for (const select of [fields.arm, fields.beside]) {
    select.append(...index.arms.map((label, number) => new Option(label, number)));
  }
  const forSeveral = [fields.arm, fields.beside, fields.besideMark].map((select) => select.parentElement);
  for (const part of [...forSeveral, document.getElementById("pairing")]) part.hidden = index.arms.length < 2;
  for (let seed = 0; seed < index.seeds; seed++) fields.seed.append(new Option(seed + 1, seed));
  fields.seed.parentElement.hidden = index.seeds < 2;
  form.addEventListener("input", () => {
    page = 0;
    enable();
    remember();
    filter();
  });
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      if (!location.hash.includes("=")) return;
      event.preventDefault(); // Following it would drop the filters from the address.
      document.querySelector(link.hash).scrollIntoView();
    });
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const button of section.querySelectorAll("button")) {
    button.addEventListener("click", () => turnPage(Number(button.dataset.step)));
  }
  addEventListener("hashchange", followLink);
  if (!(await followLink())) await filter();
}

start();
