// Conveniences only: every page and action works without this script.
// It polls, because an open stream would hold up the host's shutdown.

const REFRESH_MS = 5000;
const FOCUSABLE = "a, button, input, summary";
const main = document.querySelector("main");
const liveSwitch = document.getElementById("live");
let paused = false;

async function load(url) {
  const response = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(30000) });
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
}

// Rows move between refreshes, so a control is known by what it acts on, not by its place.
function identity(control) {
  const fields = control.form ? [control.form.action, ...new FormData(control.form)] : [];
  const name = control.href ?? control.closest("details")?.id ?? control.textContent;
  return JSON.stringify([name, fields]);
}

function show(fresh) {
  const focused = main.contains(document.activeElement) && identity(document.activeElement);
  for (const details of fresh.querySelectorAll("details")) {
    details.open = document.getElementById(details.id)?.open ?? details.open;
  }
  main.replaceChildren(...fresh.childNodes);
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

async function keepRefreshing() {
  liveSwitch.hidden = false;
  report("Live");
  liveSwitch.addEventListener("click", () => {
    paused = !paused;
    report("Live");
  });
  while (main.hasAttribute("data-live")) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (paused || document.hidden) continue;
    try {
      const fresh = await load(location.href);
      if (!paused && !isInUse()) show(fresh);
      report("Live");
    } catch {
      report("Offline");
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
  query.delete("done");
  query.delete("changed");
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
}

if (document.querySelector(".notice")) forgetNotice();
if (liveSwitch) keepRefreshing();
document.querySelector("[data-go-on]")?.requestSubmit();
keepSearching();
