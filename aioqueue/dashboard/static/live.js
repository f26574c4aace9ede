// Conveniences only: every page and action works without this script.
// It polls, because an open stream would hold up the host's shutdown.

const REFRESH_MS = 5000;
const COUNTING_MS = 1500;
const TIMEOUT_MS = 15000;
const FOCUSABLE = "a, button, input, summary";
const main = document.querySelector("main");
const liveSwitch = document.getElementById("live");
const outage = document.getElementById("outage");
let paused = false;
let shownAt = Date.now();

async function load(url) {
  let response, text;
  try {
    response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
    text = await response.text();
  } catch {
    throw new Error("The dashboard does not answer.");
  }
  const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main#main");
  // The dashboard's own 404 is news: the job has ended and been cleared.
  if (fresh && (response.ok || response.status === 404)) return fresh;
  if ([0, 401, 403].includes(response.status)) throw new Error("Reload the page to sign in again.");
  const reason = fresh?.querySelector("[role=alert]")?.textContent;
  throw new Error(reason ?? `The dashboard answers with status ${response.status}.`);
}

// Rows move between refreshes, so a control is known by what it acts on, not by its place.
function identity(control) {
  const data = control.form ? [control.form.action, ...new FormData(control.form)] : [];
  const fields = data.filter(([name]) => name !== "seen" && name !== "count");
  const name = control.href ?? control.closest("details")?.id ?? control.textContent;
  return JSON.stringify([name, fields]);
}

function show(fresh) {
  const focused = main.contains(document.activeElement) && identity(document.activeElement);
  for (const details of fresh.querySelectorAll("details")) {
    details.open = document.getElementById(details.id)?.open ?? details.open;
  }
  main.replaceChildren(...fresh.childNodes);
  document.title = fresh.ownerDocument.title;
  shownAt = Date.now();
  main.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
  if (focused) {
    const twin = [...main.querySelectorAll(FOCUSABLE)].find((each) => identity(each) === focused);
    (twin ?? main).focus({ preventScroll: true });
  }
}

function isInUse() {
  const isEdited = (input) => input.value !== input.defaultValue;
  return (
    main.querySelector(":popover-open, input:focus, :is(a, button):active") ||
    [...main.querySelectorAll("input")].some(isEdited) ||
    !getSelection().isCollapsed
  );
}

function report(status) {
  liveSwitch.textContent = liveSwitch.dataset.status = paused ? "Paused" : status;
}

function reportOutage(reason) {
  const [what, age] = outage.children;
  const seconds = Math.round((Date.now() - shownAt) / 1000);
  const span = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
  const sentence = reason.replace(/\.?$/, ".");
  if (what.textContent !== sentence) what.textContent = sentence; // or it is read out each time
  age.textContent = `What you see is ${span} old. Trying again.`;
  outage.hidden = main.querySelector("[role=alert]") !== null; // an error page has no figures
  report("Offline");
}

async function keepRefreshing() {
  liveSwitch.hidden = false;
  report("Live");
  liveSwitch.addEventListener("click", () => {
    paused = !paused;
    report("Live");
  });
  let isFirst = true;
  while (main.hasAttribute("data-live")) {
    const delay = isFirst && main.querySelector("[data-counting]") ? COUNTING_MS : REFRESH_MS;
    isFirst = false;
    await new Promise((resolve) => setTimeout(resolve, delay));
    if (paused || document.hidden) continue;
    try {
      const fresh = await load(location.href);
      const isHeld = paused || isInUse();
      if (!isHeld) show(fresh);
      outage.hidden = true;
      report(isHeld ? "Paused" : "Live");
    } catch (error) {
      reportOutage(error.message);
    }
  }
  liveSwitch.hidden = true;
}

// A page looks at a bounded number of jobs. This turns the pages until one has a match.
async function keepSearching() {
  while (main.querySelector("[data-no-match-yet]")) {
    const url = main.querySelector("[rel=next]").href;
    const fresh = await load(url);
    if (isInUse()) return;
    show(fresh);
    history.replaceState(null, "", new URL(url).search);
  }
}

// So that reloading does not repeat the notice.
function forgetNotice() {
  const query = new URLSearchParams(location.search);
  for (const name of ["done", "changed", "still_running"]) query.delete(name);
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
}

if (document.querySelector(".notice")) forgetNotice();
if (liveSwitch) keepRefreshing();
document.querySelector("[data-go-on]")?.requestSubmit();
keepSearching();
