// Keeps a slip of the hand from acting. The server checks too: it acts on what the page showed.

// The second click of a double click may land on the next page, or on the question's "Yes".
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

// A second request would change nothing, and its answer would hide that of the first.
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if ("sent" in event.target.dataset) event.preventDefault();
  event.target.dataset.sent = "";
  setTimeout(() => delete event.target.dataset.sent, 5000); // in case the request is abandoned
});

// The buttons for all jobs go by the filter that was applied, not by one that is being typed.
function guardBulkActions() {
  const inputs = [...document.querySelectorAll(".filters input:not([type=hidden])")];
  const isEdited = inputs.some((input) => {
    if (input.type === "checkbox") return input.checked !== input.defaultChecked;
    const applied = Object.assign(input.cloneNode(), { value: input.defaultValue });
    return input.value !== applied.value; // the browser normalizes a time
  });
  for (const button of document.querySelectorAll("[data-bulk] button")) button.disabled = isEdited;
  document.querySelector("[data-unapplied]")?.toggleAttribute("hidden", !isEdited);
}
addEventListener("input", guardBulkActions);
addEventListener("pageshow", guardBulkActions);
